package operator

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestAWorkerGetsTheResultOfItsReconcile(t *testing.T) {
	want, failure := reconcile.Result{RequeueAfter: time.Second}, errors.New("no")
	got, err := onOwnStack(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		return want, failure
	}))(t.Context(), reconcile.Request{})
	if got != want || !errors.Is(err, failure) {
		t.Errorf("got %v and %v", got, err)
	}
}

func crashes(context.Context, reconcile.Request) (reconcile.Result, error) { panic("broken") }

func TestAPanicReachesTheWorkerWithItsOrigin(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.HasPrefix(got, "broken") || !strings.Contains(got, "operator.crashes") {
			t.Errorf("got %s", got)
		}
	}()
	_, _ = onOwnStack(reconcile.Func(crashes))(t.Context(), reconcile.Request{})
}

// descend takes 1 KiB of stack for each level.
func descend(levels int) byte {
	var frame [1 << 10]byte
	if levels > 0 {
		frame[levels] = descend(levels - 1)
	}
	return frame[levels]
}

func TestIdleWorkersDoNotKeepTheStackOfAReconcile(t *testing.T) {
	const kibibytes = 200
	deep := onOwnStack(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{RequeueAfter: time.Duration(descend(kibibytes))}, nil
	}))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range workers {
		idle := make(chan struct{})
		go func() {
			_, _ = deep(t.Context(), reconcile.Request{})
			close(idle)
			<-t.Context().Done()
		}()
		<-idle
	}
	runtime.ReadMemStats(&after)
	if each := (int(after.StackInuse) - int(before.StackInuse)) / workers >> 10; each > kibibytes/4 {
		t.Errorf("each idle worker holds %d KiB of stack", each)
	}
}
