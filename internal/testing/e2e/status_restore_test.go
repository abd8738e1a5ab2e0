package e2e

import (
	"bufio"
	"io"
	"net/http"
	"path"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func emptyStatus(s *corev1.Service) { s.Status = corev1.ServiceStatus{} }

func TestEmptiedStatusIsRestoredAtOnceAndARepeatWaits(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.awaitHealthRead()
	w.wantNoRequests(func() {
		web.editStatus(emptyStatus)
		web.wantServed(public(1, 2))
		web.wantEvent(notice.StatusOverwritten, "put it back")

		web.editStatus(fixtures.Ingress())
		w.advance(resync - 10*time.Second)
		web.wantIngress()
	})
	w.advance(10 * time.Second)
	web.wantIngress(web.address())

	// The other controller is still at it, so the resync's write does not start another round.
	web.editStatus(fixtures.Ingress())
	web.wantIngress()

	w.advance(2 * resync)
	w.wantNoRequests(func() { web.editStatus(fixtures.Ingress()) })
	web.wantIngress(web.address())
}

func TestEmptiedStatusIsRestoredWhileHetznerFails(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.sim.Inject(hetznersim.Fault{})
	w.wait(resync)
	w.wantNoRequests(func() { web.editStatus(emptyStatus) })
	web.wantIngress(web.address())
	web.wantCondition(notice.HetznerUnavailable)
}

func TestAddressOfADeletedBalancerIsNotRestored(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.must(w.sim.DeleteBalancer(web.balancer().ID))
	w.answerWith(hetznersim.CodeInvalidInput, onCreate)
	w.wait(resync)
	web.editStatus(fixtures.Ingress())
	web.wantIngress()
}

func TestDeletedBalancerBehindAHostnameIsReportedWithBothAddresses(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"running", "restarted", "restarted after a failed create", "upgraded"} {
		t.Run(when, func(t *testing.T) {
			w := start(t)
			web := w.create("web", fixtures.Annotations("lb-hostname", "lb.example.com"))
			lost := web.address()
			web.wantCondition(notice.BalancerReady, lost)
			web.wantEvent(notice.BalancerCreated, lost)
			web.wantNoWarnings()

			w.must(w.sim.DeleteBalancer(web.balancer().ID))
			switch when {
			case "running":
				w.wait(resync)
			case "restarted":
				w.restart()
			case "restarted after a failed create":
				lift := w.answerWith(hetznersim.CodeInvalidInput, onCreate)
				w.wait(resync)
				lift()
				w.restart()
			case "upgraded":
				w.stop()
				web.editStatus(func(s *corev1.Service) { s.Status.Conditions[0].Message = "The message of an earlier release." })
				w.start()
				lost = "behind its hostname"
			}
			web.wantIngress("lb.example.com")
			web.wantCondition(notice.BalancerReady, web.address())
			web.wantEvent(notice.AddressChanged, lost, web.address())
		})
	}
}

var ipModeField = regexp.MustCompile(`,"ipMode":"\w+"`)

// withoutIPMode returns the setting for an API server that never shows ipMode, and its count of status writes.
func (w *world) withoutIPMode() (setting string, statusWrites *atomic.Int64) {
	w.t.Helper()
	proxy := w.newAPIProxy()
	proxy.ModifyResponse = func(response *http.Response) error {
		response.Header.Del("Content-Length")
		response.ContentLength, response.Body = -1, &ipModeFilter{Closer: response.Body, lines: bufio.NewReader(response.Body)}
		return nil
	}
	statusWrites = &atomic.Int64{}
	return w.serveAsAPIServer(func(out http.ResponseWriter, request *http.Request) {
		if path.Base(request.URL.Path) == "status" {
			statusWrites.Add(1)
		}
		request.Header.Set("Accept", "application/json")
		request.Header.Set("Accept-Encoding", "identity")
		proxy.ServeHTTP(out, request)
	}), statusWrites
}

// ipModeFilter works line by line, because a watch sends each event as one line.
type ipModeFilter struct {
	io.Closer
	lines *bufio.Reader
	rest  []byte
}

func (f *ipModeFilter) Read(into []byte) (int, error) {
	if len(f.rest) == 0 {
		line, err := f.lines.ReadBytes('\n')
		if len(line) == 0 {
			return 0, err
		}
		f.rest = ipModeField.ReplaceAll(line, nil)
	}
	n := copy(into, f.rest)
	f.rest = f.rest[n:]
	return n, nil
}

func TestAPIServerThatDropsIPModeCausesNoWarningAndNoFurtherWrite(t *testing.T) {
	w := newWorld(t)
	setting, statusWrites := w.withoutIPMode()
	w.start(setting)
	web := w.create("web")
	cached, _ := w.op.Reconciler.Cache.Service(web.key)
	equal(t, "ingress as the operator sees it", cached.Status.LoadBalancer.Ingress, []corev1.LoadBalancerIngress{{IP: web.address()}})

	before := statusWrites.Load()
	w.wait(2 * resync)
	w.restart()
	equal(t, "further status writes", statusWrites.Load()-before, 0)
	web.wantNoWarnings()
}
