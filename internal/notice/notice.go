// Package notice defines the messages that robotlb shows to users: every event, condition and line
// of `robotlb plan` carries one of its reasons.
package notice

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Notice is one thing that a user should know, with its cause and its fix.
type Notice struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Advisory leaves the condition alone although the reason degrades, because the Service has what it asks for.
	Advisory bool `json:"-"`
}

// New formats a notice. Its arguments may be names or messages from Hetzner, so it escapes control characters.
func New(reason Reason, format string, args ...any) Notice {
	return Notice{Reason: reason, Message: Escape(fmt.Sprintf(format, args...))}
}

// Problem is a notice that stops a reconcile.
type Problem struct{ Notice }

func (p *Problem) Error() string { return p.Message }

// Stop formats a Problem.
func Stop(reason Reason, format string, args ...any) error {
	return &Problem{New(reason, format, args...)}
}

// Explainer is an error that knows how to present itself to a user.
type Explainer interface {
	error
	Explain() Notice
}

// Explain implements Explainer.
func (p *Problem) Explain() Notice { return p.Notice }

// From turns any error into a notice.
func From(err error) Notice {
	if explainer, ok := errors.AsType[Explainer](err); ok {
		return explainer.Explain()
	}
	return New(UnexpectedError, "%v. robotlb tries again; if this stays, see its log.", err)
}

// FirstDegrading returns the first notice that means that the balancer is not up to date with its Service.
func FirstDegrading(notices []Notice) (Notice, bool) {
	for _, n := range notices {
		if n.Reason.Degrades() && !n.Advisory {
			return n, true
		}
	}
	return Notice{}, false
}

// Quote renders text that a user wrote. It is escaped, so that it stays on one line with no control
// characters, and truncated to leave room for the fix that follows it.
func Quote(text string) string {
	return strconv.Quote(Cut(text, 100))
}

// Escape replaces every character that a terminal might interpret by its Go escape sequence.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return escaped.String()
}

// Cut shortens text to at most limit bytes, on a character boundary.
func Cut(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit {
		return text
	}
	end := max(limit-len(ellipsis), 0)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

// List names the first few items and counts the rest.
func List(items []string) string { return ListFirst(5, items) }

// ListFirst is List with a choice of how many are named.
func ListFirst(shown int, items []string) string {
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}
