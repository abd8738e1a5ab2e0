package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func readInput(text string) (Input, error) {
	return Read([]string{Stdin}, strings.NewReader(text))
}

func TestNamespaceLabels(t *testing.T) {
	input, err := readInput(web + `---
{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {old: x}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {tier: paid, kubernetes.io/metadata.name: other}}}
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: b}}]}
---
{apiVersion: v1, kind: NamespaceList, items: [{metadata: {name: c}}]}
---
{apiVersion: v1, kind: Namespace, metadata: {generateName: test-}}
---
{apiVersion: example.com/v1, kind: Namespace, metadata: {name: custom}}
`)
	if err != nil {
		t.Fatal(err)
	}
	const name = "kubernetes.io/metadata.name"
	want := map[string]map[string]string{"a": {name: "a", "tier": "paid"}, "b": {name: "b"}, "c": {name: "c"}}
	if diff := cmp.Diff(want, input.NamespaceLabels); diff != "" || len(input.Services) != 1 {
		t.Errorf("%d Services, want 1; labels (-want +got):\n%s", len(input.Services), diff)
	}
}

func TestUnreadableNamespaces(t *testing.T) {
	const head = `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a", "labels": {`
	_, err := readInput(head + `"paid": true}}}`)
	expectError(t, err, "document 1 (line 1): the Namespace's metadata.labels")
	_, err = readInput(head + strings.Repeat(`"a":"",`, maxNamespaceValues) + `"b":""}}}`)
	expectError(t, err, "values in its Namespaces")
}
