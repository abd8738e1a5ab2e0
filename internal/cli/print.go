package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"

	"robotlb/internal/notice"
)

// report is a command's result: its fields are the JSON, and render is the text.
type report interface{ render(*printer) }

func (a *app) print(format string, r report) error {
	var text string
	if format == outputJSON {
		var err error
		if text, err = toJSON(r); err != nil {
			return err
		}
	} else {
		p := &printer{colour: wantsColour(isTerminal(a.Stdout), a.Env)}
		r.render(p)
		text = p.out.String()
	}
	if _, err := io.WriteString(a.Stdout, text); err != nil {
		return fmt.Errorf("cannot write the output: %w", err)
	}
	return nil
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func wantsColour(terminal bool, environment []string) bool {
	return terminal && !slices.ContainsFunc(environment, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return name == "NO_COLOR" && value != "" || entry == "TERM=dumb"
	})
}

// toJSON escapes more than JSON demands, because JSON is read in terminals too.
func toJSON(r report) (string, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(r); err != nil {
		return "", fmt.Errorf("cannot encode the output: %w", err)
	}
	var text strings.Builder
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsPrint(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String(), nil
}

// style is the parameter of an ANSI escape; the empty one is plain.
type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

type span struct {
	style style
	text  string
}

func plain(text string) span { return span{text: text} }

func styled(s style, text string) span { return span{s, text} }

// printer is the only way for text to reach standard output, and escapes control characters in all
// of it. It wraps no line, so that the commands in messages can be copied.
type printer struct {
	out        strings.Builder
	colour     bool
	gapPending bool
}

// gap asks for one empty line, if there is something both before and after it.
func (p *printer) gap() { p.gapPending = p.out.Len() > 0 }

// line escapes its text, since names, annotations and conditions are not written by the person who reads the output.
func (p *printer) line(spans ...span) {
	if p.gapPending {
		p.out.WriteByte('\n')
		p.gapPending = false
	}
	for _, s := range spans {
		if p.colour && s.style != "" {
			fmt.Fprintf(&p.out, "\x1b[%sm%s\x1b[0m", s.style, notice.Escape(s.text))
		} else {
			p.out.WriteString(notice.Escape(s.text))
		}
	}
	p.out.WriteByte('\n')
}

func (p *printer) notices(problem *notice.Notice, warnings []notice.Notice) {
	if problem != nil {
		p.line(styled(red, fmt.Sprintf("  error %s: ", problem.Reason)), plain(problem.Message))
	}
	for _, warning := range warnings {
		p.line(styled(yellow, fmt.Sprintf("  warning %s: ", warning.Reason)), plain(warning.Message))
	}
}

// table aligns the columns itself, since text/tabwriter would count the colour codes as width. An
// empty cell is printed as a dash.
func (p *printer) table(headings []string, rows [][]span) {
	header := make([]span, len(headings))
	for i, heading := range headings {
		header[i] = styled(bold, heading)
	}
	rows = slices.Insert(rows, 0, header)
	width := func(cell span) int { return max(utf8.RuneCountInString(notice.Escape(cell.text)), 1) }
	widths := make([]int, len(headings))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		var spans []span
		for i, cell := range row {
			spans = append(spans, styled(cell.style, cmp.Or(cell.text, "-")), plain(strings.Repeat(" ", widths[i]-width(cell)+2)))
		}
		p.line(spans[:len(spans)-1]...)
	}
}
