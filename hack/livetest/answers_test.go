package main

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"robotlb/hack/livetest/responder"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/traffic/lbmodel"
)

// settings writes each switch as the table should.
func settings(switches hetznersim.Switches, behaviour lbmodel.Behaviour) map[string]string {
	values := map[string]string{}
	// The simulator comes last, because its switch counts here where both have one.
	for _, set := range []reflect.Value{reflect.ValueOf(behaviour), reflect.ValueOf(switches)} {
		for field, value := range set.Fields() {
			if value.Kind() != reflect.Func {
				values[field.Name] = fmt.Sprint(value)
			}
		}
	}
	values["Busy"] = []string{"BusyLocks", "BusyConflicts", "BusyQueues"}[switches.Busy]
	values["InlinePrivateTargets"] = []string{"InlineAccepted", "InlineRefused", "InlineDropped"}[switches.InlinePrivateTargets]
	values["Addresses"] = []string{"AddressesAtOnce", "AddressesAfterCreateAnswer", "AddressesWhenActionEnds"}[switches.Addresses]
	return values
}

func questionsOf(experiments ...experiment) (questions []question) {
	for _, e := range experiments {
		questions = append(questions, e.questions...)
	}
	return questions
}

func (w *world) wantSettings(want map[string]string, questions []question) {
	w.t.Helper()
	for _, q := range questions {
		if got := w.row(q); q.simSwitch != "" && got.setting != q.simSwitch+"="+want[q.simSwitch] {
			w.t.Errorf("%s %q with %s, want %s", q.text, got.answer, got.setting, want[q.simSwitch])
		}
	}
}

func TestEachSwitchOfTheAPIIsReported(t *testing.T) {
	for _, variant := range hetznersim.Variants(time.Second) {
		t.Run(variant.Name, func(t *testing.T) {
			t.Parallel()
			switches := variant.Switches
			switches.ActionDuration = cmp.Or(switches.ActionDuration, slow.ActionDuration)
			switches.IssuanceDuration = cmp.Or(switches.IssuanceDuration, slow.IssuanceDuration)
			onFakeClock(t, switches, lbmodel.Behaviour{}, func(w *world) {
				// Only the default variant takes the time to use up a whole budget.
				w.BeforeRequest(func(r hetznersim.Request) error {
					if r.Op == hetznersim.OpGetLocation && variant.Name != "default" && w.Remaining() > 20 {
						w.SetRemaining(20)
					}
					return nil
				})
				w.succeed(withoutOperator(allFlags...)...)
				w.wantSettings(settings(switches, lbmodel.Behaviour{}), questionsOf(experiments...))
			})
		})
	}
}

func TestEachSwitchOfTheTrafficIsReported(t *testing.T) {
	for _, address := range []string{robotIPv4, cloudIPv4} {
		for _, behaviour := range []lbmodel.Behaviour{
			{}, {TrafficBeforeCheck: true}, {ChecksCarryProxyHeader: true}, {ChecksNameAHost: true}, {ChecksUseHTTP11: true}, {RemovalKeepsConnections: true},
		} {
			onFakeClock(t, slow, behaviour, func(w *world) {
				w.succeed("-yes", "-responder", address, "-only", "proxy-header,check-request,first-check,removal,changed-listener")
				w.wantSettings(settings(slow, behaviour), questionsOf(proxyHeader, checkRequest, firstCheck, removal, changedListener))
			})
		}
	}
}

func TestEachSwitchHasAQuestion(t *testing.T) {
	questions := slices.Concat(questionsOf(experiments...), unanswerable)
	for name := range settings(hetznersim.Switches{}, lbmodel.Behaviour{}) {
		if !slices.ContainsFunc(questions, func(q question) bool { return q.simSwitch == name }) {
			t.Errorf("no question is about %s", name)
		}
	}
}

func TestEachUnknownInTheDesignHasAnExperimentOrAReason(t *testing.T) {
	_, section, _ := strings.Cut(string(must(os.ReadFile("../../docs/design.md"))), "## What is unverified about Hetzner\n")
	section, _, _ = strings.Cut(section, "\n#")
	_, table, _ := strings.Cut(section, "---|\n")
	named := []string{serviceLife.name}
	for line := range strings.Lines(table) {
		cells := strings.Split(line, "|")
		if len(cells) == 1 {
			break
		}
		if last := strings.TrimSpace(cells[len(cells)-2]); !strings.HasPrefix(last, "None: ") {
			named = append(named, strings.Split(strings.ReplaceAll(last, "`", ""), ", ")...)
		}
	}
	slices.Sort(named)
	if named, want := slices.Compact(named), slices.Sorted(slices.Values(experimentNames())); !slices.Equal(named, want) {
		t.Errorf("the table names the experiments\n%q, want\n%q", named, want)
	}
}

func TestTheLimitOnLabelsIsExact(t *testing.T) {
	for limit, want := range map[int]int{2: 2, 37: 37, 38: 38, 99: 99, enoughLabels: 0} {
		onFakeClock(t, hetznersim.Switches{MaxLabels: limit}, lbmodel.Behaviour{}, func(w *world) {
			w.succeed("-yes", "-only", "labels")
			w.wantSettings(settings(hetznersim.Switches{MaxLabels: want}, lbmodel.Behaviour{}), labelLimit.questions)
		})
	}
	onFakeClock(t, hetznersim.Switches{MaxLabels: 1}, lbmodel.Behaviour{}, func(w *world) {
		wantError(w.t, w.run(w.t.Context(), "-yes", "-only", "labels"), "some experiments failed")
		w.wantAnswer(askLabels, "failed: labels: even one more label is refused")
	})
}

func TestWhatEndsAtOnceIsNotSettled(t *testing.T) {
	onFakeClock(t, hetznersim.Switches{}, lbmodel.Behaviour{}, func(w *world) {
		w.succeed("-yes", "-domain", "example.org", "-only", "actions,managed-certificate")
		w.wantAnswer(askDuration, "0s")
		for _, q := range []question{askEffect, askBusy, askPending} {
			w.wantAnswer(q, "not settled")
		}
	})
}

func TestATokenAloneAnswersWhatItCan(t *testing.T) {
	onFakeClock(t, slow, lbmodel.Behaviour{}, func(w *world) {
		w.succeed(withoutOperator("-yes")...)
		w.wantSettings(settings(slow, lbmodel.Behaviour{}), questionsOf(creation, actions, deletion, downgrade, longTimeout, labelLimit, badTarget, leaveNetwork, uploadedCertificate))
		for _, q := range questionsOf(proxyHeader, checkRequest, firstCheck, removal, changedListener) {
			w.wantAnswer(q, "not run: needs -responder")
		}
		w.wantAnswer(askInline, "not run: needs -vswitch")
		w.wantAnswer(askCost, "not run: needs -exhaust-budget")
		if spent := len(w.Requests()); spent > 500 {
			w.t.Errorf("the run took %d requests", spent)
		}
	})
}

func TestAClosedPortIsNotAnAnswer(t *testing.T) {
	for port, blind := range map[uint16][]experiment{responder.Port: {checkRequest, firstCheck, changedListener}, responder.OtherPort: {proxyHeader}} {
		onFakeClock(t, slow, lbmodel.Behaviour{}, func(w *world) {
			w.closedPort = port
			wantError(w.t, w.run(w.t.Context(), "-yes", "-responder", robotIPv4, "-only", "proxy-header,check-request,first-check,changed-listener"), "some experiments failed")
			for _, q := range questionsOf(blind...) {
				w.wantAnswer(q, "failed")
				wantText(w.t, w.row(q).answer, "open TCP ports 30080 and 30081")
			}
			w.wantAsBefore()
		})
	}
}

func TestAnotherErrorIsNotAnAnswer(t *testing.T) {
	faults := []hetznersim.Fault{
		{Kind: hetznersim.FailRequest}, {Kind: hetznersim.FailRequest, Code: hetznersim.CodeRateLimitExceeded},
		{Kind: hetznersim.BadGateway}, {Kind: hetznersim.DropRequest}, {Kind: hetznersim.FailAction},
	}
	for _, fault := range faults {
		onFakeClock(t, slow, lbmodel.Behaviour{}, func(w *world) {
			fault.Match = hetznersim.Ops(hetznersim.OpChangeType)
			w.Inject(fault)
			wantError(w.t, w.run(w.t.Context(), "-yes", "-only", "downgrade,long-timeout"), "some experiments failed")
			w.wantAnswer(askShrink, "failed: downgrade")
			w.wantAnswer(askTimeout, "no")
			w.wantAsBefore()
		})
	}
}

func TestSomebodyElsesAddressIsNotAnAnswer(t *testing.T) {
	onFakeClock(t, hetznersim.Switches{IPTargetsInAnyZone: true}, lbmodel.Behaviour{}, func(w *world) {
		err := w.run(w.t.Context(), "-yes", "-responder", "203.0.113.99", "-robot-ipv6", "2001:db8::99", "-only", "target-abroad,target-while-private,target-spelling")
		wantError(w.t, err, "some experiments failed")
		for _, q := range []question{askAbroad, askWhilePrivate, askSpelling} {
			w.wantAnswer(q, "failed")
		}
	})
}
