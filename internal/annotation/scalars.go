package annotation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"robotlb/internal/notice"
)

// These limits are far above real use. They bound the work of rejecting a malicious Service.
const (
	// MaxValueBytes limits one annotation's value.
	MaxValueBytes = 8192
	// MaxListLength limits the items of a list.
	MaxListLength = 100
	// MaxKeys limits the robotlb/ annotations of one Service.
	MaxKeys = 512
)

// kind is a type of value: how to read it, and how to tell people what it takes.
type kind[T any] struct {
	allowed string
	shape   Shape
	// parse may return errInvalid when the allowed text is explanation enough.
	parse func(text string) (T, error)
}

var errInvalid = errors.New("not allowed")

// field is a kind bound to its place in Values.
type field struct {
	allowed string
	shape   Shape
	set     func(v *Values, text string) error
}

func into[T any](k kind[T], place func(*Values) *T) field {
	return field{k.allowed, k.shape, func(v *Values, text string) error {
		value, err := k.read(text)
		if err == nil {
			*place(v) = value
		}
		return err
	}}
}

func (k kind[T]) read(text string) (T, error) {
	value, err := k.parse(text)
	switch {
	case err == nil:
		return value, nil
	case errors.Is(err, errInvalid):
		return value, fmt.Errorf("expected %s", k.allowed)
	default:
		return value, fmt.Errorf("%w; expected %s", err, k.allowed)
	}
}

var ignored = field{"any text", Shape{}, func(*Values, string) error { return nil }}

func clean(text string) (string, error) {
	if len(text) > MaxValueBytes {
		return "", fmt.Errorf("it has %d bytes, and the limit is %d", len(text), MaxValueBytes)
	}
	if !utf8.ValidString(text) {
		return "", errors.New("it is not valid UTF-8")
	}
	return strings.TrimSpace(text), nil
}

// orNone lets a Service opt out of a default, which an empty value does not.
func orNone[T any](k kind[T]) kind[T] {
	shape := k.shape
	if shape.Pattern != "" {
		shape.Pattern += "|none"
	}
	return kind[T]{k.allowed + ", or none", shape, func(text string) (T, error) {
		if strings.EqualFold(text, "none") {
			var none T
			return none, nil
		}
		return k.parse(text)
	}}
}

// list reads items separated by commas or line ends, and drops repeats.
func list(item kind[string], limit int) kind[[]string] {
	allowed := fmt.Sprintf("up to %d, comma-separated, each %s", limit, item.allowed)
	shape := Shape{Pattern: `(` + space + `(` + item.shape.Pattern + `)?` + space + `([,\n]|$))*`}
	return kind[[]string]{allowed, shape, func(text string) ([]string, error) {
		parts, err := split(text, limit)
		if err != nil {
			return nil, err
		}
		var items []string
		for _, part := range parts {
			value, err := item.parse(part)
			if err != nil {
				return nil, fmt.Errorf("%s is not allowed", notice.Quote(part))
			}
			if !slices.Contains(items, value) {
				items = append(items, value)
			}
		}
		return items, nil
	}}
}

func split(text string, limit int) ([]string, error) {
	var parts []string
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if part = strings.TrimSpace(part); part != "" {
			parts = append(parts, part)
		}
	}
	switch {
	case len(parts) == 0:
		return nil, errInvalid
	case len(parts) > limit:
		return nil, fmt.Errorf("it has %d items", len(parts))
	}
	return parts, nil
}

// choice reads one of some spellings, whatever the case, hyphens and underscores.
func choice[T any](allowed string, spellings map[string]T) kind[T] {
	squash := strings.NewReplacer("-", "", "_", "", " ", "")
	const skipped = `[-_ ]*`
	var patterns []string
	for _, spelling := range slices.Sorted(maps.Keys(spellings)) {
		patterns = append(patterns, skipped+strings.Join(strings.Split(spelling, ""), skipped)+skipped)
	}
	return kind[T]{allowed, Shape{Pattern: strings.Join(patterns, "|")}, func(text string) (T, error) {
		value, ok := spellings[squash.Replace(strings.ToLower(text))]
		if !ok {
			return value, errInvalid
		}
		return value, nil
	}}
}

var (
	trueWords  = []string{"true", "t", "yes", "y", "on", "1", "enabled"}
	falseWords = []string{"false", "f", "no", "n", "off", "0", "disabled"}
)

var boolean = kind[bool]{"true or false", Shape{Pattern: strings.Join(slices.Concat(trueWords, falseWords), "|")}, func(text string) (bool, error) {
	switch text = strings.ToLower(text); {
	case slices.Contains(trueWords, text):
		return true, nil
	case slices.Contains(falseWords, text):
		return false, nil
	}
	return false, errInvalid
}}

func number(lowest, highest int) kind[int] {
	return kind[int]{fmt.Sprintf("a whole number from %d to %d", lowest, highest), Shape{`\+?\d+`, lowest, highest}, func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < lowest || n > highest {
			return 0, errInvalid
		}
		return n, nil
	}}
}

func seconds(lowest, highest int) kind[int] {
	allowed := fmt.Sprintf("%d to %d whole seconds, such as %d or %ds", lowest, highest, lowest, lowest)
	return kind[int]{allowed, Shape{`[+.\d][.\d hmnsuµ\p{Greek}]*`, lowest, highest}, func(text string) (int, error) {
		if d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", ""))); err == nil && d%time.Second == 0 {
			text = strconv.FormatInt(int64(d/time.Second), 10)
		}
		return number(lowest, highest).parse(text)
	}}
}

// ParseBool reads a boolean as annotations take it, for the operator's settings.
func ParseBool(text string) (bool, error) { return boolean.read(text) }

// ParseNumber reads a number as annotations take it, for the operator's settings.
func ParseNumber(text string, lowest, highest int) (int, error) {
	return number(lowest, highest).read(text)
}

// ParseSeconds reads a time as annotations take it, for the operator's settings.
func ParseSeconds(text string, lowest, highest int) (time.Duration, error) {
	n, err := seconds(lowest, highest).read(text)
	return time.Duration(n) * time.Second, err
}
