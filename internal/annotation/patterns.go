package annotation

import (
	"fmt"
	"slices"
	"strings"
)

// The chart's admission policies cannot call the parser, so this file describes it in regular
// expressions. They may miss a mistake or a wish, but must never see one where the parser sees none.

// Shape is what every valid value of a key looks like, once it is trimmed and in lower case. Some
// invalid values look like it too. The zero Shape fits anything.
type Shape struct {
	// Pattern is for the whole value.
	Pattern string
	// Lowest and Highest bound a value that is a number or a number of seconds, unless both are 0.
	Lowest, Highest int
}

// Shape returns the shape of the key's values.
func (k Key) Shape() Shape {
	shape := k.field.shape
	if shape.Pattern != "" {
		shape.Pattern = whole(shape.Pattern)
	}
	return shape
}

func whole(alternatives ...string) string { return "^(" + strings.Join(alternatives, "|") + ")$" }

const (
	// space is what strings.TrimSpace removes.
	space = `[\s\v\x85\pZ]*`
	// privatePools finds a word for private in a name.
	privatePools = `(^|[^a-z])(internal|private|intranet)([^a-z]|$)`
	// privateAddresses is HasPrivateAddress.
	privateAddresses = `(^|,)\s*((10\.\d+|172\.(1[6-9]|2\d|3[01])|192\.168|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\.\d+\.\d+` +
		`|f[cd][0-9a-f]{2}(:[0-9a-f]{0,4}){2,7})\s*(,|$)`
)

// PrivacyTables is PrivacyWish as data. Of misspellings, it has only those in one place of the prefix or of lb-public-interface.
type PrivacyTables struct {
	// Wishes holds the condition for a whole key in lower case, for "*" and the last word of a key about
	// load balancers, and for "~" and the main letters of a name.
	Wishes map[string]Condition
	// Fillers and Negations are the words that a name's main letters leave out.
	Fillers, Negations []string
	// Patterns are for values, except hetznerPrefix, which is for keys, and publicInterface, for main letters.
	Patterns map[string]string
}

// Privacy returns the tables.
func Privacy() PrivacyTables {
	wishes := map[string]Condition{}
	for _, internal := range InternalKeys {
		wishes[strings.ToLower(internal.Key)] = internal.Private
	}
	for word, condition := range conventions {
		wishes["*"+word] = condition
	}
	for _, miss := range nearMisses {
		wishes["~"+miss.letters] = miss.value
	}
	return PrivacyTables{wishes, fillers, negations, map[string]string{
		"on": whole(trueWords...), "off": whole(falseWords...), "privateAddress": privateAddresses,
		"hetznerPrefix":   `^(.*(hetzner|robot[-.]?lb).*|` + misspellings(product) + `)/`,
		"publicInterface": whole(`(` + product + `)?(lb)?(` + misspellings(misspeltKey.letters) + `)`),
	}}
}

// misspellings matches a word in which up to two neighbouring letters are wrong, missing or added.
func misspellings(word string) string {
	var patterns []string
	for i := range len(word) - 1 {
		patterns = append(patterns, fmt.Sprintf("%s[a-z]{0,2}(%s)?%s", word[:i], word[i:i+2], word[i+2:]))
	}
	last := len(word) - 1
	return strings.Join(slices.Concat(patterns, []string{word[:last] + "[a-z]{0,2}" + word[last:], word + "[a-z]{1,2}"}), "|")
}
