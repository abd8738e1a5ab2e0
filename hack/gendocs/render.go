package main

import (
	"bytes"
	"embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"robotlb/internal/annotation"
	"robotlb/internal/desired"
	"robotlb/internal/metrics"
	"robotlb/internal/notice"
	"robotlb/internal/options"
)

//go:embed pages/*.tmpl
var templates embed.FS

// page is one file of the manual.
type page struct {
	name string
	text []byte
}

// tables is all that the templates can refer to.
type tables struct {
	Groups      []group
	Parts       []part
	Internal    []annotation.InternalKey
	Equivalents []annotation.Equivalent
	Metrics     []metrics.Definition
	Condition   string

	MaxValueBytes, MaxListLength, MaxKeys int

	// Settings and Defaults divide options.Table.
	Settings, Defaults []options.Setting
	// The rest divide notice.Reference.
	Normal, State, Failure, Degrading, Advisory []notice.Entry
}

type group struct {
	Title annotation.Group
	Keys  []annotation.Key
}

func render() ([]page, error) {
	set, err := template.New("").Funcs(template.FuncMap{
		"cell": cell, "code": code, "codes": codes, "lower": strings.ToLower,
	}).ParseFS(templates, "pages/*.tmpl")
	if err != nil {
		return nil, err
	}
	data := gather()
	var pages []page
	for _, t := range set.Templates() {
		name, isPage := strings.CutSuffix(t.Name(), ".tmpl")
		if !isPage {
			continue
		}
		text := bytes.NewBufferString(fmt.Sprintf("<!-- Written by make generate, from the code and hack/gendocs/pages/%s. -->\n\n", t.Name()))
		if err := t.Execute(text, data); err != nil {
			return nil, err
		}
		pages = append(pages, page{name, text.Bytes()})
	}
	slices.SortFunc(pages, func(a, b page) int { return strings.Compare(a.name, b.name) })
	return pages, nil
}

func gather() tables {
	t := tables{
		Groups:        groups(),
		Parts:         parts(),
		Internal:      annotation.InternalKeys,
		Equivalents:   slices.SortedFunc(slices.Values(annotation.Equivalents), func(a, b annotation.Equivalent) int { return strings.Compare(a.Theirs, b.Theirs) }),
		Metrics:       metrics.Reference,
		Condition:     desired.ConditionType,
		MaxValueBytes: annotation.MaxValueBytes,
		MaxListLength: annotation.MaxListLength,
		MaxKeys:       annotation.MaxKeys,
		Normal:        reasons(notice.Normal),
		State:         reasons(notice.State),
		Failure:       reasons(notice.Failure),
		Degrading:     reasons(notice.Degrading),
		Advisory:      reasons(notice.Advisory),
	}
	for _, setting := range options.Table {
		if setting.Annotation != "" {
			t.Defaults = append(t.Defaults, setting)
		} else {
			t.Settings = append(t.Settings, setting)
		}
	}
	return t
}

func groups() []group {
	var all []group
	for _, key := range annotation.Table {
		i := slices.IndexFunc(all, func(g group) bool { return g.Title == key.Group })
		if i < 0 {
			i, all = len(all), append(all, group{Title: key.Group})
		}
		all[i].Keys = append(all[i].Keys, key)
	}
	return all
}

func reasons(class notice.Class) []notice.Entry {
	return slices.DeleteFunc(slices.Clone(notice.Reference), func(e notice.Entry) bool { return e.Class != class })
}

var proseEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", "&lt;")

// cell escapes Markdown in a table cell, except inside code spans.
func cell(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = proseEscaper.Replace(parts[i])
	}
	return strings.ReplaceAll(strings.Join(parts, "`"), "|", `\|`)
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return cell("`" + text + "`")
}

func codes(texts []string) string {
	spans := make([]string, len(texts))
	for i, text := range texts {
		spans[i] = code(text)
	}
	return strings.Join(spans, ", ")
}
