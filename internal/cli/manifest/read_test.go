package manifest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	web = `apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    robotlb/lb-retries: "3"
spec:
  type: LoadBalancer
  ports:
  - port: 80
`
	webJSON = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "annotations": {"robotlb\/lb-retries": "3"}},
	"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}`
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  text: |\n    ---\n    kind: Service\n"
)

func edited(old, replacement string) string { return strings.Replace(web, old, replacement, 1) }

func utf16(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func read(text string) ([]Manifest, error) {
	input, err := readInput(text)
	return input.Services, err
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got %v", want, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	item := "- " + strings.ReplaceAll(strings.TrimSpace(web), "\n", "\n  ") + "\n"
	bareJSON := strings.Replace(webJSON, `"apiVersion": "v1", "kind": "Service", `, "", 1)
	crlf := strings.ReplaceAll(web+"---\n"+web, "\n", "\r\n")
	tests := map[string]struct {
		text     string
		services int
	}{
		"plain":                     {web, 1},
		"no last line end":          {strings.TrimSpace(web), 1},
		"other kinds between":       {web + "---\n" + configMap + "---\n" + web, 2},
		"empty documents":           {"---\n# Source: a.yaml\n---\n\n---\nnull\n---\n" + web + "---\n", 1},
		"markers of all sorts":      {"%YAML 1.1\n--- # first\n" + web + "...\n---  \n" + web + "...\n", 2},
		"CRLF":                      {crlf, 2},
		"CR":                        {strings.ReplaceAll(crlf, "\n", ""), 2},
		"byte-order mark":           {"\uFEFF" + web, 1},
		"joined files with marks":   {"\uFEFF---\n" + web + "\uFEFF---\n" + web, 2},
		"UTF-16 from PowerShell":    {utf16(t, unicode.LittleEndian, unicode.UseBOM, crlf), 2},
		"UTF-16 big-endian JSON":    {utf16(t, unicode.BigEndian, unicode.UseBOM, webJSON), 1},
		"List":                      {"apiVersion: v1\nkind: List\nitems:\n" + item + "- {apiVersion: v1, kind: Secret}\n" + item, 2},
		"empty List":                {"apiVersion: v1\nkind: List\nitems: []\n", 0},
		"List of null":              {"apiVersion: v1\nkind: List\nitems:\n", 0},
		"ServiceList from the API":  {`{"apiVersion": "v1", "kind": "ServiceList", "items": [` + bareJSON + `]}`, 1},
		"JSON":                      {"\n" + webJSON + "\n", 1},
		"JSON with 80.0":            {strings.Replace(webJSON, "80", "80.0", 1), 1},
		"JSON stream":               {webJSON + "\n" + webJSON + webJSON, 3},
		"JSON array":                {"[" + webJSON + "," + webJSON + "]", 2},
		"JSON among YAML":           {"--- " + webJSON + "\n# done\n---\n" + web, 2},
		"flow style":                {`{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {robotlb/lb-retries: "3",},}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`, 1},
		"anchors and merges":        {edited("  annotations:\n", "  labels: &common {robotlb/lb-retries: \"3\"}\n  annotations:\n    <<: *common\n"), 1},
		"saved from a cluster":      {edited("name: web", "name: web\n  creationTimestamp: null") + "status: {loadBalancer: {}, future: 1}\n", 1},
		"kinds of other groups":     {"{apiVersion: apps/v1, kind: Deployment}\n---\n{apiVersion: policy/v9, kind: Future}", 0},
		"Knative's Service":         {edited("v1", "serving.knative.dev/v1"), 0},
		"a key twice, as Helm does": {edited("  annotations:\n", "  annotations:\n    robotlb/lb-retries: \"1\"\n"), 1},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			manifests, err := read(test.text)
			if err != nil || len(manifests) != test.services {
				t.Fatalf("want %d Services, got %d and %v", test.services, len(manifests), err)
			}
			for _, m := range manifests {
				s := m.Service
				if m.Err != nil || len(m.Notes) > 0 || s.Name != "web" || s.Annotations["robotlb/lb-retries"] != "3" || s.Spec.Ports[0].Port != 80 {
					t.Errorf("misread as %v, with %v and %v", s, m.Err, m.Notes)
				}
			}
		})
	}
}

func aliasBomb(levels int) string {
	text := "apiVersion: v1\nkind: ConfigMap\na0: &a0 [x, x]\n"
	for i := range levels {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}

func TestUnreadableInputNamesPlaceAndCause(t *testing.T) {
	// Few aliases of much text pass the parser's own guard, which counts nodes.
	wide := func(aliases int) string {
		return "apiVersion: v1\nkind: ConfigMap\na: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", aliases) + "]\n---\n"
	}
	tests := map[string]struct{ text, want string }{
		"only comments":           {"# nothing\n---\n", "holds no Kubernetes object"},
		"syntax":                  {web + "---\n" + edited("name: web", "name: a: b"), "standard input, document 2 (line 12): invalid yaml: line 15: mapping values"},
		"tabs":                    {edited("  name", "\tname"), "indent with spaces"},
		"template":                {edited("80", "{{ .Values.port }}"), "pass the output of helm template"},
		"no separator":            {web + web, `"apiVersion" comes a second time on line 11; put a line of ---`},
		"no separator after flow": {"{apiVersion: v1, kind: Secret}\n" + web, "document 1 (line 1): invalid yaml"},
		"cut-off JSON":            {webJSON + "\n" + webJSON[:50], "document 2 (line 3): invalid JSON"},
		"prose":                   {"Error: chart not found", "apiVersion or kind is missing"},
		"scalar":                  {"hello", `expected a Kubernetes object, but found "hello"`},
		"kind in lower case":      {edited("kind: Service", "kind: service"), "write apiVersion: v1 and kind: Service"},
		"misspelt kind":           {edited("kind: Service", "kind: Servcie"), `there is no kind "Servcie" in apiVersion "v1"`},
		"Markdown fence":          {"```yaml\n" + web + "```\n", "line 1 has a Markdown fence"},
		"no-break space":          {edited("apiVersion: ", "apiVersion:\u00a0"), "no-break spaces"},
		"comment in JSON":         {"// web\n" + webJSON, "line 1 has a // comment"},
		"wrong apiVersion":        {edited("v1", "apps/v1"), "write apiVersion: v1 and kind: Service"},
		"no name":                 {edited("name: web", "generateName: web-"), `metadata.name is ""`},
		"number as name":          {edited("name: web", "name: 5"), "metadata.name must be text in quotes"},
		"bad namespace":           {edited("name: web", "name: web\n  namespace: Shop"), `metadata.namespace is "Shop"`},
		"bad item":                {"apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Secret}, 5]", "document 1 (line 1), item 2: expected a Kubernetes object"},
		"List in a List":          {"apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: List, items: []}]", "a List inside a List"},
		"Latin-1":                 {web + "# gr\xfc\xdf\n", "line 11 is not UTF-8"},
		"UTF-16 without a mark":   {utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, web), "save the file as plain text in UTF-8"},
		"large document":          {configMap + strings.Repeat("    line\n", MaxDocument/9+1), "document 1 (line 1): it is larger than 4 MiB"},
		"deep aliases":            {aliasBomb(200), "written out, it is larger than 4 MiB"},
		"wide aliases":            {wide(100), "written out, it is larger than 4 MiB"},
		"alias of itself":         {"a: &a [*a]", "the alias on line 1 is inside its own anchor"},
		"deep nesting":            {strings.Repeat("[", 1<<16), "exceeded max depth"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			_, err := read(test.text)
			expectError(t, err, test.want)
		})
	}
	t.Run("aliases of many documents", func(t *testing.T) {
		r := reader{room: 1 << 20}
		expectError(t, r.read("file", []byte(strings.Repeat(wide(5), 5))), "document 3 (line 11): the input is larger")
	})
}

func TestDenseInputIsRefusedEarly(t *testing.T) {
	const size = 15 << 20
	fill := func(part string, size int) string { return strings.Repeat(part, size/len(part)) }
	const service, secret = `{"apiVersion":"v1","kind":"Service","metadata":{"name":"a"}`, `{"apiVersion":"v1","kind":"Secret"}`
	tests := map[string]struct{ text, want string }{
		"empty objects":    {fill("{}", size), "document 1 (line 1): it is not a Kubernetes object"},
		"empty arrays":     {fill("[]", size), "more than 100000 documents and list items"},
		"YAML documents":   {fill("a\n---\n", size), "document 1 (line 1): expected a Kubernetes object"},
		"other kinds":      {fill(secret, 4<<20), "more than 100000 documents and list items"},
		"items":            {"[" + fill("null,", size) + "null]", "more than 100000 documents and list items"},
		"Services":         {fill(service+"}", size), "more than 10000 Services"},
		"ports":            {service + `,"spec":{"ports":[` + fill("{},", 3<<20) + "{}]}}", "more than 500000 values"},
		"ports of many":    {fill(service+`,"spec":{"ports":[`+fill("{},", 3000)+"{}]}}", size), "more than 500000 values"},
		"long text":        {service + `,"spec":{"externalName":"` + fill("a", size) + `"}}`, "the Service is larger than 4 MiB"},
		"flow sequence":    {"a: [" + fill("a,", 3<<20) + "]", "more than 250000 lines and values"},
		"block sequence":   {fill("-\n", 3<<20), "more than 250000 lines and values"},
		"nested sequences": {fill(fill("- ", 1000)+"a\n", 3<<20), "more than 250000 lines and values"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := read(test.text)
			runtime.ReadMemStats(&after)
			expectError(t, err, test.want)
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 400 {
				t.Errorf("the refusal allocated %d MiB", allocated)
			}
		})
	}
}

func TestLargeOrdinaryInputIsRead(t *testing.T) {
	commas := strings.Replace(webJSON, `"name": "web"`, `"name": "web", "labels": {"a": "\"`+strings.Repeat(",", 200)+`"}`, 1)
	manifests, err := read(`{"apiVersion": "v1", "kind": "List", "items": [` + strings.Repeat(commas+",", maxServices-1) + commas + "]}")
	if err != nil || len(manifests) != maxServices {
		t.Errorf("got %d Services and %v", len(manifests), err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := Read([]string{Stdin}, io.MultiReader(strings.NewReader(web), endless{}))
	expectError(t, err, "standard input: the input is larger than 32 MiB")
}

func TestWhatTheAPIServerWouldRefuse(t *testing.T) {
	tests := map[string]struct{ text, want string }{
		"number":               {edited(`"3"`, "3"), `annotation "robotlb/lb-retries" is not text (put the value in quotes: "3")`},
		"YAML 1.1 boolean":     {edited(`"3"`, "on"), `put the value in quotes: "true"`},
		"list":                 {edited(`"3"`, "[a, b]"), "is a list or a map"},
		"annotations as list":  {edited("    robotlb", "  - robotlb"), "metadata.annotations must be a map"},
		"annotation outdented": {edited("    robotlb", "  robotlb"), `no field "metadata.robotlb/lb-retries"`},
		"annotations in spec":  {web + "  annotations: {a: b}\n", `no field "spec.annotations"`},
		"key with a space":     {edited("lb-retries", "lb retries"), `"robotlb/lb retries"`},
		"quoted port":          {edited("80", `"80"`), "spec.ports.port must be a whole number without quotes"},
		"misspelt type":        {edited("LoadBalancer", "Loadbalancer"), `spec.type is "Loadbalancer"`},
		"lower-case protocol":  {web + "    protocol: tcp\n", `spec.ports[0].protocol is "tcp"`},
		"no ports":             {edited("  - port: 80\n", ""), "spec.ports is empty"},
		"port out of range":    {edited("80", "70000"), "needs a port from 1 to 65535"},
		"port twice":           {web + "  - {name: again, port: 80, protocol: TCP}\n", "spec.ports[1] repeats port 80"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			manifests, err := read(test.text + "---\n" + web)
			if err != nil || len(manifests) != 2 || manifests[0].Service.Name != "web" || manifests[1].Err != nil {
				t.Fatalf("one bad Service must be named and must not hide the next, got %v and %v", manifests, err)
			}
			expectError(t, manifests[0].Err, test.want)
		})
	}
}

func TestAFieldOfALaterKubernetesIsOnlyNoted(t *testing.T) {
	manifests, err := read(web + "  futureField: true\n")
	if err != nil || manifests[0].Err != nil || !strings.Contains(strings.Join(manifests[0].Notes, ""), `"spec.futureField"`) {
		t.Errorf("got %v and %v", manifests, err)
	}
}

func TestFilesAndDirectories(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"b.yml": configMap + "---\n" + web, "a.json": webJSON, "empty.yaml": "", "README.md": "not: [yaml"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	input, err := Read([]string{".", Stdin, "a.json"}, strings.NewReader(web))
	var sources []string
	for _, m := range input.Services {
		sources = append(sources, m.Source)
	}
	const want = "a.json, document 1 (line 1); b.yml, document 2 (line 9); standard input, document 1 (line 1); a.json, document 1 (line 1)"
	if got := strings.Join(sources, "; "); err != nil || got != want {
		t.Errorf("want %s, got %s and %v", want, got, err)
	}
	_, err = Read([]string{"missing.yaml"}, nil)
	expectError(t, err, "cannot read missing.yaml: no such file")
}

// FuzzRead holds that no input panics, and that whatever is accepted can be planned.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{web, webJSON, configMap + "---\n" + web, aliasBomb(3), "[" + webJSON + "]", "\xff\xfe-\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		manifests, _ := read(text)
		for _, m := range manifests {
			if m.Err != nil {
				continue
			}
			if service, err := m.SimulateApply(nil); err != nil || service.Name == "" {
				t.Errorf("%s was accepted, but lands as %v and %v", m.Source, service, err)
			}
		}
	})
}
