package memo_test

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"robotlb/internal/memo"
)

func TestHashMatchesUntilTheNextCheck(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Unix(1e9, 0))
	m := memo.New(clock)
	m.Record("uid", memo.Hash{1}, clock.Now().Add(time.Minute))
	clock.Step(20 * time.Second)

	if left, same := m.Remaining("uid", memo.Hash{1}); !same || left != 40*time.Second {
		t.Errorf("same hash: %v, %v; want 40s, true", left, same)
	}
	if _, same := m.Remaining("uid", memo.Hash{2}); same {
		t.Error("another hash matches")
	}
	if _, same := m.Remaining("successor", memo.Hash{1}); same {
		t.Error("another UID matches")
	}

	m.Expire("uid")
	if left, same := m.Remaining("uid", memo.Hash{1}); !same || left > 0 {
		t.Errorf("hastened: %v, %v; want due", left, same)
	}

	m.Drop("uid")
	m.Expire("uid")
	if m.Len() != 0 {
		t.Errorf("%d entries are left", m.Len())
	}
}
