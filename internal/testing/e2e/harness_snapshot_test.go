package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// snapshots are the last lists of the kinds that the operator watches. Settling needs them after every step, and
// listing them that often would be most of the API server's work.
type snapshots struct {
	nodes          corev1.NodeList
	services       corev1.ServiceList
	endpointSlices discoveryv1.EndpointSliceList
	// byResource has an entry for each of the lists.
	byResource map[string]*snapshot
}

type snapshot struct {
	kind client.Object
	list client.ObjectList
	// current is false once the test or the operator has written to the kind.
	current  atomic.Bool
	versions versions
}

func newSnapshots() *snapshots {
	s := &snapshots{}
	s.byResource = map[string]*snapshot{
		"nodes":          {kind: &corev1.Node{}, list: &s.nodes},
		"services":       {kind: &corev1.Service{}, list: &s.services},
		"endpointslices": {kind: &discoveryv1.EndpointSlice{}, list: &s.endpointSlices},
	}
	return s
}

// refresh lists the kind unless the snapshot is current.
func (w *world) refresh(s *snapshot) {
	w.t.Helper()
	if s.current.Swap(true) {
		return
	}
	w.must(w.kube.List(w.ctx, s.list))
	s.versions = versions{}
	w.must(meta.EachListItem(s.list, func(item runtime.Object) error {
		s.versions.note(item.(client.Object), false)
		return nil
	}))
}

// observe returns a configuration whose writes outdate the snapshots.
func (s *snapshots) observe(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return writeObserver{next, s} })
	return config
}

type writeObserver struct {
	next http.RoundTripper
	*snapshots
}

func (o writeObserver) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	for resource, s := range o.byResource {
		if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/"+resource) {
			s.current.Store(false)
		}
	}
	return response, err
}

// kubeconfig gives the embedded field below a name other than that of its method.
type kubeconfig = clientcmd.ClientConfig

// observedKubeconfig makes the operator's writes outdate the snapshots.
type observedKubeconfig struct {
	kubeconfig
	*snapshots
}

func (k observedKubeconfig) ClientConfig() (*rest.Config, error) {
	config, err := k.kubeconfig.ClientConfig()
	if err != nil {
		return nil, err
	}
	return k.observe(config), nil
}
