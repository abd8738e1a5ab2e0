package hetznersim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
)

// call is a request on its way through the simulator.
type call struct {
	Request
	token  string
	query  url.Values
	id     int64 // the last ID in the path
	handle handler
}

// answer is a response; with no status, the connection is dropped.
type answer struct {
	status    int
	code      Code
	header    http.Header
	body      []byte
	hangUntil <-chan struct{}
}

// object is the envelope of a JSON answer.
type object map[string]any

func reply(status int, body object) answer {
	data, err := json.Marshal(body)
	if err != nil {
		return refuse(CodeServerError, "encode answer: %v", err).answer()
	}
	return answer{status: status, header: http.Header{"Content-Type": {"application/json"}}, body: data}
}

func replyText(status int, contentType, body string) answer {
	return answer{status: status, header: http.Header{"Content-Type": {contentType}}, body: []byte(body)}
}

func noContent() answer { return answer{status: http.StatusNoContent, header: http.Header{}} }

func (e *apiError) answer() answer {
	ans := reply(e.status, object{"error": e})
	ans.code = e.Code
	return ans
}

func (s *Sim) serve(c *call) answer {
	s.lock()
	defer s.unlock()
	c.Time = s.now
	ans := s.admit(c)
	c.Status, c.Code = ans.status, ans.code
	s.log = append(s.log, c.Request)
	return ans
}

// admit checks the token and the budget before it lets a call through.
func (s *Sim) admit(c *call) answer {
	granted, known := s.tokens[c.token]
	if !known {
		return refuse(CodeUnauthorized, "unable to authenticate").answer()
	}
	header, err := s.charge(c)
	s.lastRequest++
	header.Set("X-Correlation-Id", fmt.Sprintf("%016x", s.lastRequest))

	var ans answer
	switch {
	case err != nil:
		ans = err.answer()
	case c.Write && granted == readOnly:
		ans = refuse(CodeForbidden, "the token is read-only").answer()
	default:
		ans = s.handleWithFaults(c)
	}
	maps.Copy(header, ans.header)
	ans.header = header
	return ans
}

// withBody turns a function of a decoded request body into a handler.
func withBody[R any](handle func(*Sim, *call, R) answer) handler {
	return func(s *Sim, c *call) answer {
		var req R
		if c.Body == "" {
			return handle(s, c, req)
		}
		err := json.Unmarshal([]byte(c.Body), &req)
		if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return invalid(mistyped.Field, "cannot be a %s", mistyped.Value).answer()
		}
		if err != nil {
			return refuse(CodeJSONError, "invalid JSON: %v", err).answer()
		}
		return handle(s, c, req)
	}
}
