package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// relay stands between the operator and the API server, to make a cache lag or a write fail.
type relay struct {
	w *world
	// setting makes an operator connect through the relay.
	setting string
	// delayed is the resource whose lists and watch events are held back.
	delayed       atomic.Value
	refusesStatus atomic.Bool
}

func (w *world) newRelay() *relay {
	w.t.Helper()
	r, proxy := &relay{w: w}, w.newAPIProxy()
	r.setting = w.serveAsAPIServer(func(out http.ResponseWriter, request *http.Request) {
		if r.refusesStatus.Load() && path.Base(request.URL.Path) == "status" {
			http.Error(out, "denied by a webhook", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(delayingWriter{out, request, r}, request)
	})
	return r
}

func (w *world) newAPIProxy() *httputil.ReverseProxy {
	w.t.Helper()
	target, err := url.Parse(w.plane.Config.Host)
	w.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(w.plane.Config)
	w.must(err)
	proxy.ErrorHandler = func(out http.ResponseWriter, _ *http.Request, _ error) { out.WriteHeader(http.StatusBadGateway) }
	return proxy
}

// serveAsAPIServer returns the setting that makes the operator talk to the handler.
func (w *world) serveAsAPIServer(handler http.HandlerFunc) string {
	w.t.Helper()
	server := httptest.NewServer(handler)
	w.t.Cleanup(func() {
		w.stop()
		server.Close()
	})
	kubeconfig := filepath.Join(w.t.TempDir(), "kubeconfig")
	w.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"relay": {Server: server.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"relay": {Cluster: "relay"}},
		CurrentContext: "relay",
	}, kubeconfig))
	return "--kubeconfig=" + kubeconfig
}

// withStaleServices runs do while the operator's cache of Services stands still, and then settles.
func (r *relay) withStaleServices(do func()) {
	r.w.t.Helper()
	r.delayed.Store("services")
	r.w.staleServices = true
	do()
	r.w.staleServices = false
	r.delayed.Store("")
	r.w.settle()
}

type delayingWriter struct {
	http.ResponseWriter
	request *http.Request
	relay   *relay
}

func (d delayingWriter) Unwrap() http.ResponseWriter { return d.ResponseWriter }

func (d delayingWriter) Write(data []byte) (int, error) {
	for d.relay.delayed.Load() == path.Base(d.request.URL.Path) && d.request.Context().Err() == nil {
		time.Sleep(time.Millisecond)
	}
	return d.ResponseWriter.Write(data)
}
