package hccmclusters

import (
	"embed"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// Name identifies a recording.
type Name string

// The recordings.
const (
	// Defaults has cloud nodes as public targets of balancers that are attached to a network. Its Services are web,
	// local (the Local policy), api (HTTP) and mail (a node selector and two reverse DNS names).
	Defaults Name = "defaults"
	// RobotPrivate has Robot and cloud nodes as private targets. Its Services are ingress (a hostname and PROXY
	// protocol), postgres (private only) and grpc (a check on another port).
	RobotPrivate Name = "robot-private"
	// TerraformMade has the Service traefik, whose balancer was made beforehand with labels and a label selector
	// as a target. HCCM took it by name.
	TerraformMade Name = "terraform-made"
)

// Names lists every recording.
var Names = []Name{Defaults, RobotPrivate, TerraformMade}

// uidLabel holds the UID of a balancer's Service.
const uidLabel = "hcloud-ccm/service-uid"

//go:embed testdata/*.json
var files embed.FS

// Cluster is one recording.
type Cluster struct {
	// Variables are those that HCCM ran with.
	Variables      map[string]string           `json:"controllerEnvironment"`
	Nodes          []corev1.Node               `json:"nodes"`
	Services       []corev1.Service            `json:"services"`
	EndpointSlices []discoveryv1.EndpointSlice `json:"endpointSlices"`
	Balancers      []Balancer                  `json:"balancers"`
}

// Load returns a recording that shares no memory with any other.
func Load(name Name) (*Cluster, error) {
	c := &Cluster{}
	data, err := files.ReadFile("testdata/" + string(name) + ".json")
	if err == nil {
		err = json.Unmarshal(data, c)
	}
	if err != nil {
		return nil, fmt.Errorf("load the recorded cluster %q: %w", name, err)
	}
	return c, nil
}

// Environment returns HCCM's variables, sorted, in the form of os.Environ.
func (c *Cluster) Environment() []string {
	var all []string
	for name, value := range c.Variables {
		all = append(all, name+"="+value)
	}
	slices.Sort(all)
	return all
}

// KeepServices drops all Services but the named ones, along with their EndpointSlices and balancers.
func (c *Cluster) KeepServices(names ...string) {
	c.Services = slices.DeleteFunc(c.Services, func(s corev1.Service) bool { return !slices.Contains(names, s.Name) })
	c.EndpointSlices = slices.DeleteFunc(c.EndpointSlices, func(s discoveryv1.EndpointSlice) bool {
		return !slices.Contains(names, s.Labels[discoveryv1.LabelServiceName])
	})
	c.Balancers = slices.DeleteFunc(c.Balancers, func(b Balancer) bool {
		return !slices.ContainsFunc(c.Services, func(s corev1.Service) bool { return s.UID == b.serviceUID() })
	})
}
