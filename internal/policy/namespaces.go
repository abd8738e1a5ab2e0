package policy

import (
	"path"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"robotlb/internal/notice"
)

func readGlobs(v value) ([]string, error) {
	if isNull(v.node) {
		return nil, errorAt(v.node, `namespaces has no value; list some, or write ["*"] for all`)
	}
	globs, err := list(v, readGlob)
	if err == nil && len(globs) == 0 {
		err = errorAt(v.node, `namespaces is empty, so the rule would never apply; list some, or write ["*"] for all`)
	}
	return globs, err
}

// globShape keeps out what no namespace can match, such as capitals or a regular expression. Such a
// rule would leave its namespaces unlimited without a word.
var globShape = regexp.MustCompile(`^([a-z0-9*?-]|\[\^?[a-z0-9-]+\]){1,63}$`)

func readGlob(v value) (string, error) {
	glob, err := v.text()
	if _, malformed := path.Match(glob, ""); err != nil || malformed != nil || !globShape.MatchString(glob) {
		return "", v.mustBe("a namespace or a glob such as tenant-*, of up to 63 lower-case letters, digits, hyphens, *, ? and [a-z]")
	}
	return glob, nil
}

func readSelector(v value) (labels.Selector, error) {
	var selector metav1.LabelSelector
	err := fields{
		"matchLabels":      into(&selector.MatchLabels, readLabels),
		"matchExpressions": into(&selector.MatchExpressions, listOf(readExpression)),
	}.read(v)
	if err != nil {
		return nil, err
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return nil, errorAt(v.node, "namespaceSelector is not a Kubernetes label selector: %s", notice.Escape(notice.Cut(err.Error(), 400)))
	}
	return parsed, nil
}

func readLabels(v value) (map[string]string, error) {
	entries, err := v.entries()
	set := map[string]string{}
	for _, e := range entries {
		if set[e.key.Value], err = e.text(); err != nil {
			break
		}
	}
	return set, err
}

func readExpression(v value) (e metav1.LabelSelectorRequirement, err error) {
	err = fields{
		"key":      into(&e.Key, value.text),
		"operator": into((*string)(&e.Operator), value.text),
		"values":   into(&e.Values, listOf(value.text)),
	}.read(v)
	return e, err
}
