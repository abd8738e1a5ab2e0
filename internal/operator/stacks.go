package operator

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// onOwnStack runs each reconcile in a goroutine that ends with it. A reconcile needs 100 KiB of stack or more, which Go
// takes back from a living goroutine only slowly. The workers take turns, so all of them would hold that much while idle.
func onOwnStack(reconciler reconcile.Reconciler) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
		var running sync.WaitGroup
		var crash error
		running.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					crash = fmt.Errorf("%v\n%s", cause, debug.Stack())
				}
			}()
			result, err = reconciler.Reconcile(ctx, request)
		})
		running.Wait()
		if crash != nil {
			// The controller recovers, counts and retries a panic only if it happens in the worker.
			panic(crash)
		}
		return result, err
	}
}
