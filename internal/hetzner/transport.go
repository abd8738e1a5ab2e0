package hetzner

import (
	"context"
	"net/http"
	"strings"
)

// maxAnswerBytes bounds the memory that one answer takes. The largest real one, a page of 50 lb31
// with every listener and target in use, has about 10 MiB of health checks.
const maxAnswerBytes = 32 << 20

// transport sits behind the gate: it adds the token, reports each request and limits the answer.
type transport struct {
	next      http.RoundTripper
	token     func() string
	onRequest func(operation string, status int)
}

func newTransport(config Config) *transport {
	t := &transport{next: config.Transport, token: config.Token, onRequest: config.OnRequest}
	if t.next == nil {
		t.next = http.DefaultTransport
	}
	return t
}

type operationKey struct{}

func withOperation(ctx context.Context, operation string) context.Context {
	return context.WithValue(ctx, operationKey{}, operation)
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+t.token())
	response, err := t.next.RoundTrip(request)
	if t.onRequest != nil {
		operation, _ := request.Context().Value(operationKey{}).(string)
		status := 0
		if err == nil {
			status = response.StatusCode
		}
		t.onRequest(operation, status)
	}
	if err != nil {
		return nil, err
	}
	if response.ContentLength > maxAnswerBytes {
		_ = response.Body.Close()
		return nil, &http.MaxBytesError{Limit: maxAnswerBytes}
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	return response, nil
}

// redact hides the token, or any recognisable start of it, in text that came
// from outside: an API or a proxy may quote a request back.
func redact(text, token string) string {
	const recognisable = 8
	if token == "" {
		return text
	}
	start := token[:min(len(token), recognisable)]
	var clean strings.Builder
	for {
		before, after, found := strings.Cut(text, start)
		clean.WriteString(before)
		if !found {
			return clean.String()
		}
		clean.WriteString("[REDACTED]")
		for rest := token[len(start):]; rest != "" && after != "" && rest[0] == after[0]; {
			rest, after = rest[1:], after[1:]
		}
		text = after
	}
}
