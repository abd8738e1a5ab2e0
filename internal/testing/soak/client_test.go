package soak

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// operatorClient is the operator's Kubernetes client. It injects faults and checks each write.
type operatorClient struct {
	client.Client
	w *world
}

func (c *operatorClient) Get(ctx context.Context, k key, object client.Object, _ ...client.GetOption) error {
	return c.w.kubernetesRequest("get", "", func() error { return c.Client.Get(ctx, k, object) })
}

func (c *operatorClient) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	event, isEvent := object.(*eventsv1.Event)
	if !isEvent {
		return errors.New("the operator may create only events")
	}
	c.w.writes++
	c.w.note(throttled, event.Reason == "Throttled")
	return c.w.kubernetesRequest("event "+event.Reason, event.Note, func() error { return c.Client.Create(ctx, object) })
}

func (c *operatorClient) Patch(ctx context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	return c.w.operatorPatch("patch", object, func() error { return c.Client.Patch(ctx, object, patch) })
}

func (c *operatorClient) Status() client.SubResourceWriter {
	return &operatorStatus{c.Client.Status(), c.w}
}

type operatorStatus struct {
	client.SubResourceWriter
	w *world
}

func (s *operatorStatus) Patch(ctx context.Context, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
	return s.w.operatorPatch("patch status", object, func() error { return s.SubResourceWriter.Patch(ctx, object, patch) })
}

func (w *world) operatorPatch(verb string, object client.Object, send func() error) error {
	w.writes++
	if _, isService := object.(*corev1.Service); !isService {
		return w.kubernetesRequest("event again", "", send)
	}
	k := client.ObjectKeyFromObject(object)
	return w.kubernetesRequest(verb, "", func() error {
		before := w.services[k]
		if err := send(); err != nil {
			return err
		}
		after := w.refresh(k)
		w.checkDeletionWaits(before, after)
		w.invariants.checkServiceWrite(before, after)
		return nil
	})
}

func (w *world) kubernetesRequest(what, detail string, send func() error) error {
	if err := w.interrupt(); err != nil {
		return err
	}
	w.tally.kubernetesRequests++
	fails := w.kubernetesFaults > 0 && w.oneIn(2)
	w.logDetail(detail, "    kubernetes %s%s", what, when(fails, " fails"))
	if !fails {
		err := send()
		if err != nil {
			w.logf("      answer %s", apierrors.ReasonForError(err))
		}
		return err
	}
	w.kubernetesFaults--
	w.tally.faults++
	if w.oneIn(3) {
		// Only the answer is lost, whatever it was.
		_ = send()
	}
	return apierrors.NewServiceUnavailable("simulated failure")
}

// refresh reads a Service after a write, sends it to the watch, and returns it.
func (w *world) refresh(k key) *corev1.Service {
	service := &corev1.Service{}
	if err := w.api.Get(w.ctx, k, service); apierrors.IsNotFound(err) {
		service = nil
	} else {
		w.must(err)
	}
	if old := w.services[k]; old != nil && service != nil && old.ResourceVersion == service.ResourceVersion {
		return old
	}
	if w.tracing {
		w.logf("      = %s %s", k, describeService(service))
	}
	w.setService(k, service)
	return service
}
