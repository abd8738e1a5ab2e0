package manifest

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	kjson "sigs.k8s.io/json"
)

// collectNamespace keeps the labels that a Namespace would have once applied. Of two with one name the
// later wins, as it does with kubectl apply.
func (r *reader) collectNamespace(object json.RawMessage) error {
	if r.namespaceValues += countJSONValues(object); r.namespaceValues > maxNamespaceValues {
		return errTooManyNamespaces
	}
	var namespace struct {
		Metadata struct {
			Name   string            `json:"name"`
			Labels map[string]string `json:"labels"`
		} `json:"metadata"`
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(object, &namespace); err != nil {
		return fmt.Errorf("the Namespace's %s", explainType(err))
	}
	// No Service in the input can be in a Namespace whose name is yet to be generated.
	if name := namespace.Metadata.Name; name != "" {
		// The API server sets this label on every Namespace, and selectors often use it.
		r.namespaceLabels[name] = labels.Merge(namespace.Metadata.Labels, labels.Set{corev1.LabelMetadataName: name})
	}
	return nil
}
