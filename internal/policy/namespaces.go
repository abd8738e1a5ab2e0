package policy

import (
	"path"
	"regexp"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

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

// readSelector reads a Kubernetes LabelSelector, part by part so that an error can name its line.
func readSelector(v value) (labels.Selector, error) {
	var equalities, expressions []labels.Requirement
	err := fields{
		"matchLabels":      into(&equalities, readMatchLabels),
		"matchExpressions": into(&expressions, listOf(readExpression)),
	}.read(v)
	return labels.NewSelector().Add(append(equalities, expressions...)...), err
}

func readMatchLabels(v value) ([]labels.Requirement, error) {
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	var requirements []labels.Requirement
	for _, e := range entries {
		key, err := readLabelKey(value{"a key of matchLabels", e.key})
		if err != nil {
			return nil, err
		}
		text, err := readLabelValue(e.value)
		if err != nil {
			return nil, err
		}
		requirement, err := newRequirement(e.value, key, selection.Equals, []string{text})
		if err != nil {
			return nil, err
		}
		requirements = append(requirements, requirement)
	}
	return requirements, nil
}

func readExpression(v value) (labels.Requirement, error) {
	var (
		key      string
		operator selection.Operator
		values   []string
	)
	err := fields{
		"key":      into(&key, readLabelKey),
		"operator": into(&operator, readOperator),
		"values":   into(&values, listOf(readLabelValue)),
	}.read(v)
	switch takesValues := operator == selection.In || operator == selection.NotIn; {
	case err != nil:
		return labels.Requirement{}, err
	case key == "" || operator == "":
		return labels.Requirement{}, errorAt(v.node, "the expression is incomplete; give it a key and an operator")
	case takesValues && len(values) == 0:
		return labels.Requirement{}, errorAt(v.node, "In and NotIn need values; add some, or use Exists or DoesNotExist")
	case !takesValues && len(values) > 0:
		return labels.Requirement{}, errorAt(v.node, "Exists and DoesNotExist take no values; remove them, or use In or NotIn")
	}
	return newRequirement(v, key, operator, values)
}

func newRequirement(v value, key string, operator selection.Operator, values []string) (labels.Requirement, error) {
	requirement, err := labels.NewRequirement(key, operator, values)
	if err != nil {
		return labels.Requirement{}, errorAt(v.node, "Kubernetes would refuse this selector: %s", notice.Quote(err.Error()))
	}
	return *requirement, nil
}

var operators = map[string]selection.Operator{
	"In": selection.In, "NotIn": selection.NotIn, "Exists": selection.Exists, "DoesNotExist": selection.DoesNotExist,
}

func readOperator(v value) (selection.Operator, error) {
	text, err := v.text()
	operator, known := operators[text]
	if err != nil || !known {
		return "", v.mustBe("In, NotIn, Exists or DoesNotExist")
	}
	return operator, nil
}

func readLabelKey(v value) (string, error) {
	key, err := v.text()
	if err != nil || len(content.IsLabelKey(key)) > 0 {
		return "", v.mustBe("a label's key, such as tier or example.com/tier")
	}
	return key, nil
}

func readLabelValue(v value) (string, error) {
	text, err := v.text()
	if err != nil || len(content.IsLabelValue(text)) > 0 {
		return "", v.mustBe(`a label's value ("", or up to 63 letters, digits and inner dots, hyphens or underscores)`)
	}
	return text, nil
}
