package notice_test

import (
	"testing"

	"robotlb/internal/notice"
)

func TestNoControlCharacterReachesAMessage(t *testing.T) {
	got := notice.New(notice.UnknownType, "Types: %s, %s.", "lb\x1b[2J\n\u009b\u202e'ü'", notice.Quote("a\n"))
	if want := `Types: lb\x1b[2J\n\u009b\u202e'ü', "a\n".`; got.Message != want {
		t.Errorf("got %s, want %s", got.Message, want)
	}
}
