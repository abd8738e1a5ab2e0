// Package manifest reads Services from files as people save them, and works
// out what each would be once it is applied.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"robotlb/internal/notice"
	"robotlb/internal/yamlfile"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Input is what robotlb uses of a set of manifests.
type Input struct {
	// Services are in the order of the input.
	Services []Manifest
	// NamespaceLabels holds the labels of each Namespace object, by its name.
	NamespaceLabels map[string]map[string]string
}

// Read reads the Services and Namespaces in files, directories and standard input.
// Other kinds are skipped. An error names the file, the document and the cause.
func Read(paths []string, stdin io.Reader) (Input, error) {
	r := reader{room: MaxInput, namespaceLabels: map[string]map[string]string{}}
	for _, path := range paths {
		var err error
		if path == Stdin {
			err = r.readStdin(stdin)
		} else {
			err = r.readPath(path)
		}
		if err != nil {
			return Input{}, err
		}
	}
	if r.objects == 0 {
		// Empty input is an error, so that a failed command earlier in the pipeline does not look
		// like a clean result.
		return Input{}, errors.New("the input holds no Kubernetes object; check the file, or the command that made it")
	}
	return Input{Services: r.manifests, NamespaceLabels: r.namespaceLabels}, nil
}

type reader struct {
	// room is what is left of MaxInput.
	room int
	// parts counts documents and list items, and objects those of them that are Kubernetes objects.
	parts, objects int
	serviceValues  int
	manifests      []Manifest

	namespaceValues int
	namespaceLabels map[string]map[string]string
}

func (r *reader) readPath(path string) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return r.readFile(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return unreadable(path, err)
	}
	for _, entry := range entries {
		if entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) {
			continue
		}
		if err := r.readFile(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readFile(path string) error {
	data, err := yamlfile.ReadFile(path, r.room)
	if err != nil {
		return unreadable(path, err)
	}
	return r.read(path, data)
}

func (r *reader) readStdin(stdin io.Reader) error {
	const name = "standard input"
	data, err := yamlfile.Read(stdin, r.room)
	if err != nil {
		return unreadable(name, err)
	}
	return r.read(name, data)
}

func unreadable(name string, err error) error {
	if errors.Is(err, yamlfile.ErrTooLarge) {
		err = errTooLarge
	}
	return fmt.Errorf("cannot read %s: %w", name, err)
}

func (r *reader) read(name string, data []byte) error {
	r.room -= len(data)
	documents, err := yamlfile.Documents(data)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for doc := range documents {
		source := name + ", " + doc.Place()
		object, err := r.convert(doc)
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		if err := r.collect(source, object, header{}, false); err != nil {
			return err
		}
	}
	return nil
}

// convert charges the input for what a document's aliases add to its text.
func (r *reader) convert(doc yamlfile.Document) (json.RawMessage, error) {
	if !doc.IsJSON && (len(doc.Text) > MaxDocument || estimateYAMLValues(doc.Text) > maxDocumentValues) {
		return nil, errLargeDocument
	}
	object, size, err := doc.JSON(MaxDocument)
	if err != nil {
		return nil, err
	}
	if r.room -= size - len(doc.Text); r.room < 0 {
		return nil, errTooLarge
	}
	return object, nil
}

// header is what tells one kind of object from another.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// collect reads one object. The items of a ServiceList or NamespaceList take their apiVersion and kind from the list.
func (r *reader) collect(source string, object json.RawMessage, h header, inList bool) error {
	r.parts++
	switch {
	case r.parts > maxObjects:
		return fmt.Errorf("%s: %w", source, errTooManyObjects)
	case string(object) == "null":
		return nil
	case object[0] == '[' && !inList:
		return r.collectItems(source, object, header{})
	case object[0] != '{':
		return fmt.Errorf("%s: expected a Kubernetes object, but found %s", source, notice.Cut(string(object), 60))
	}
	if err := h.read(object); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	r.objects++
	if h.APIVersion != "v1" {
		return nil
	}
	var err error
	switch h.Kind {
	case "Service":
		err = r.collectService(source, object)
	case "Namespace":
		err = r.collectNamespace(object)
	case "List", "ServiceList", "NamespaceList":
		if inList {
			return fmt.Errorf("%s: a List inside a List cannot be applied; move its items up", source)
		}
		return r.collectList(source, object, h)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}

func (r *reader) collectService(source string, object json.RawMessage) error {
	if r.serviceValues += countJSONValues(object); r.serviceValues > maxServiceValues || len(r.manifests) == maxServices {
		return errTooManyServices
	}
	if len(object) > MaxDocument {
		return fmt.Errorf("the Service is larger than %d MiB, which the API server would refuse", MaxDocument>>20)
	}
	manifest, err := decodeService(source, object)
	if err == nil {
		r.manifests = append(r.manifests, manifest)
	}
	return err
}

// read rejects the mistakes that would make a Service look like another kind and be skipped silently.
func (h *header) read(object json.RawMessage) error {
	if kjson.UnmarshalCaseSensitivePreserveInts(object, h) != nil || h.Kind == "" || h.APIVersion == "" {
		return errors.New("it is not a Kubernetes object: apiVersion or kind is missing, or is not text")
	}
	group, _, grouped := strings.Cut(h.APIVersion, "/")
	// A custom resource's group, such as that of Knative's Service, always has a dot in it.
	custom := grouped && strings.Contains(group, ".")
	if custom || grouped && !strings.EqualFold(h.Kind, "Service") || scheme.Scheme.Recognizes(schema.FromAPIVersionAndKind(h.APIVersion, h.Kind)) {
		return nil
	}
	return fmt.Errorf("there is no kind %s in apiVersion %s; for a Service, write apiVersion: v1 and kind: Service", notice.Quote(h.Kind), notice.Quote(h.APIVersion))
}

func (r *reader) collectList(source string, object json.RawMessage, h header) error {
	var list struct {
		Items json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(object, &list); err != nil || list.Items == nil {
		return fmt.Errorf("%s: the %s has no items field", source, h.Kind)
	}
	var implied header
	if kind := strings.TrimSuffix(h.Kind, "List"); kind != "" {
		implied = header{"v1", kind}
	}
	return r.collectItems(source, list.Items, implied)
}

func (r *reader) collectItems(source string, array json.RawMessage, implied header) error {
	items := json.NewDecoder(bytes.NewReader(array))
	if opening, _ := items.Token(); opening != json.Delim('[') && string(array) != "null" {
		return fmt.Errorf("%s: items must be a list of objects", source)
	}
	for number := 1; items.More(); number++ {
		var item json.RawMessage
		if err := items.Decode(&item); err != nil {
			return fmt.Errorf("%s, item %d: invalid JSON: %w", source, number, err)
		}
		if err := r.collect(fmt.Sprintf("%s, item %d", source, number), item, implied, true); err != nil {
			return err
		}
	}
	return nil
}
