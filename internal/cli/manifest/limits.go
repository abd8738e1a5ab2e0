package manifest

import "fmt"

// The limits on bytes. Both count a YAML alias as the text that it stands for.
const (
	// MaxInput is for all files together.
	MaxInput = 32 << 20
	// MaxDocument is for one YAML document or one Service, whose parsing takes many times its size in memory.
	MaxDocument = 4 << 20
)

// The limits on counts. A value of two bytes can take hundreds once it is parsed, so bytes alone do not bound memory.
const (
	// maxObjects is for the documents and list items of all files together.
	maxObjects = 100_000
	// maxServices is what Kubernetes is designed to hold in one cluster.
	maxServices = 10_000
	// maxDocumentValues is for one YAML document.
	maxDocumentValues = 250_000
	// maxServiceValues is for all Services together.
	maxServiceValues = 500_000
	// maxNamespaceValues is for all Namespaces together.
	maxNamespaceValues = 500_000
)

var (
	errTooLarge          = fmt.Errorf("the input is larger than %d MiB; pass fewer files, or only the Services", MaxInput>>20)
	errLargeDocument     = fmt.Errorf("it is larger than %d MiB, or has more than %d lines and values; split it, or pass it as JSON", MaxDocument>>20, maxDocumentValues)
	errTooManyObjects    = fmt.Errorf("the input has more than %d documents and list items; pass fewer files, or only the Services", maxObjects)
	errTooManyServices   = fmt.Errorf("the input has more than %d Services, or more than %d values in its Services; pass fewer at a time", maxServices, maxServiceValues)
	errTooManyNamespaces = fmt.Errorf("the input has more than %d values in its Namespaces; pass only those of the Services", maxNamespaceValues)
)

// countJSONValues counts the members and elements at all depths of valid JSON. An empty object or array counts as
// holding one.
func countJSONValues(text []byte) int {
	count, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count
}

// estimateYAMLValues counts the places where a value can begin. It includes those in text and comments, because
// only the parser can tell them apart, and the parser builds the whole document before it returns.
func estimateYAMLValues(text string) int {
	count, previous := 0, ' '
	for _, r := range text {
		switch r {
		case '\n', '\u0085', '\u2028', '\u2029', ',', '[', '{':
			count++
		case ' ', '\t':
			if previous == '-' || previous == '?' {
				count++
			}
		}
		previous = r
	}
	return count
}
