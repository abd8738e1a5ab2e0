package hccmclusters

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hetznersim"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// missing returns the paths at which decoded JSON lacks a recorded value. Empty values were not recorded faithfully.
func missing(path string, recorded, listed any) []string {
	var paths []string
	switch recorded := recorded.(type) {
	case map[string]any:
		fields, _ := listed.(map[string]any)
		for key, value := range recorded {
			paths = append(paths, missing(path+"."+key, value, fields[key])...)
		}
	case []any:
		items, _ := listed.([]any)
		if len(recorded) > 0 && len(items) != len(recorded) {
			return []string{path}
		}
		for i, item := range recorded {
			paths = append(paths, missing(fmt.Sprintf("%s[%d]", path, i), item, items[i])...)
		}
	default:
		if recorded != nil && recorded != false && recorded != "" && recorded != listed {
			return []string{path}
		}
	}
	return paths
}

func TestSimulatorListsWhatWasRecorded(t *testing.T) {
	for _, name := range Names {
		t.Run(string(name), func(t *testing.T) {
			c, err := Load(name)
			must(t, err)
			sim := hetznersim.New(hetznersim.Options{})
			must(t, c.Seed(sim, nil))

			request, answer := httptest.NewRequest(http.MethodGet, "/v1/load_balancers", nil), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+hetznersim.DefaultToken)
			sim.ServeHTTP(answer, request)
			var listed map[string]any
			must(t, json.Unmarshal(answer.Body.Bytes(), &listed))
			if paths := missing("", recordedBalancers(t, name), listed["load_balancers"]); len(paths) > 0 {
				t.Errorf("the simulator differs at %q", paths)
			}
		})
	}
}

// recordedBalancers returns a file's balancers without the parts that each simulator makes up by itself.
func recordedBalancers(t *testing.T, name Name) []any {
	t.Helper()
	data, err := files.ReadFile("testdata/" + string(name) + ".json")
	must(t, err)
	var file struct{ Balancers []any }
	must(t, json.Unmarshal(data, &file))
	for _, item := range file.Balancers {
		b := item.(map[string]any)
		created, err := time.Parse(time.RFC3339, b["created"].(string))
		must(t, err)
		b["created"] = created.UTC().Format(time.RFC3339)
		delete(b, "included_traffic")
		delete(b["load_balancer_type"].(map[string]any), "description")
		for _, family := range []string{"ipv4", "ipv6"} {
			delete(b["public_net"].(map[string]any)[family].(map[string]any), "id")
		}
	}
	return file.Balancers
}

func TestLabelAndDefaultNameFollowTheNewUID(t *testing.T) {
	const uid = "01234567-89ab-cdef-0123-456789abcdef"
	for _, c := range []struct {
		recording         Name
		service, balancer string
	}{
		{Defaults, "local", "a0123456789abcdef0123456789abcde"},
		{TerraformMade, "traefik", "shop-traefik"},
	} {
		cluster, err := Load(c.recording)
		must(t, err)
		cluster.KeepServices(c.service)
		sim := hetznersim.New(hetznersim.Options{})
		must(t, cluster.Seed(sim, map[types.UID]types.UID{cluster.Services[0].UID: uid}))
		got := map[string]string{}
		for _, b := range sim.Balancers() {
			got[b.Name] = b.Labels[uidLabel]
		}
		if diff := cmp.Diff(map[string]string{c.balancer: uid}, got); diff != "" {
			t.Errorf("balancers of %s (-want +got):\n%s", c.recording, diff)
		}
	}
}
