package failover

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"robotlb/internal/testing/hetznersim"
)

func TestOnlyTheLeaderWrites(t *testing.T) {
	w := newWorld(t)
	w.watchInvariants("gone-while-frozen", "gone-while-killed")
	for node := 1; node <= 4; node++ {
		w.addNode(node)
	}
	for i := range 4 {
		w.addService(fmt.Sprint("local-", i), 1)
	}
	for _, name := range []string{"cluster", "gone-while-frozen", "gone-while-killed"} {
		w.addService(name, anyNode)
	}
	first := w.startReplica("first")
	firstID := w.awaitSuccessor("")
	second := w.startReplica("second")
	w.await(w.unserved)
	w.wantNoWrites("the standby", second, 0)

	// The leader is frozen while it moves targets from node 1 to node 2. By the time it resumes, the Pods are back
	// and its successor wants the opposite.
	deliver := w.interrupt(first, func() { w.movePods(2) }, func() {
		w.addService("new-while-frozen", 2)
		w.deleteService("gone-while-frozen")
		w.addNode(5)
	})
	w.check(first.freeze())
	deliver()
	w.movePods(1)
	secondID := w.awaitSuccessor(firstID)
	writesAsLeader := len(first.written())

	// At first it cannot even learn that it was deposed.
	first.setLeaseDown(true)
	first.signal(syscall.SIGCONT)
	third := w.startReplica("third")
	for _, node := range []int{3, 1, 2, 1} {
		w.movePods(node)
		time.Sleep(500 * time.Millisecond)
	}
	first.setLeaseDown(false)
	w.awaitThat("the deposed leader exits", first.hasExited)
	if first.cmd.ProcessState.ExitCode() != 1 || w.holder() != secondID {
		t.Errorf("the deposed leader ended with %v, and left the Lease to %q instead of %q", first.cmd.ProcessState, w.holder(), secondID)
	}
	w.wantNoWrites("the deposed leader", first, writesAsLeader)
	w.await(w.unserved)
	w.await(w.leaked)
	w.wantNoWrites("the standby", third, 0)

	// The next leader is killed in the middle of its changes.
	w.interrupt(second, func() { w.movePods(4) }, func() {
		w.addService("new-while-killed", anyNode)
		w.deleteService("gone-while-killed")
		w.deleteNode(3)
	})
	second.signal(syscall.SIGKILL)
	<-second.exited
	w.movePods(5)
	w.addNode(6)
	w.shortenLease()
	w.awaitSuccessor(secondID)
	w.await(w.unserved)
	w.await(w.leaked)
}

// interrupt makes a change, lets the leader begin on it, makes another, and returns when all of the leader's
// reconciles wait for an answer. No write is then between the check of the Lease and the network, where a freeze
// would only delay it, as the network can.
func (w *world) interrupt(leader *replica, change, another func()) (deliver func()) {
	w.Helper()
	before := w.sim.Count(hetznersim.Writes)
	change()
	w.awaitThat("the leader writes to Hetzner", func() bool { return w.sim.Count(hetznersim.Writes) > before })
	deliver = leader.holdAnswers()
	another()
	w.awaitThat("several reconciles wait for an answer", leader.stalled)
	return deliver
}

// shortenLease spares the wait for a leader that is known to be dead.
func (w *world) shortenLease() {
	w.await(func() error {
		lease := w.lease()
		lease.Spec.LeaseDurationSeconds = new(int32(1))
		return w.admin.Update(w.Context(), lease)
	})
}

func (w *world) wantNoWrites(who string, r *replica, allowed int) {
	w.Helper()
	if writes := r.written()[allowed:]; len(writes) > 0 {
		w.Errorf("%s sent %d writes: %v", who, len(writes), writes)
	}
}
