package web

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// RequestsPerSecond is the rate of short requests.
	RequestsPerSecond = 50
	// Downloads is how many downloads run at a time.
	Downloads = 8
	// Timeout is how long a client waits for an answer, or for the next part of a download.
	Timeout = 2 * time.Second
)

// Dialer opens a connection that has the deadline set.
type Dialer func(deadline time.Time) (net.Conn, error)

// Failure is a request that got no answer. That includes a download that never began.
type Failure struct {
	Sent time.Time
	Err  error
}

// Tally is what the clients have seen.
type Tally struct {
	Failures []Failure
	// Answered holds the time at which each of the other requests was sent.
	Answered []time.Time
	// Downloads counts those that began, and then finished or were cut.
	Downloads int
	// CutOn names, for each download that was cut, the node of the Pod that served it.
	CutOn []string
	// Answers counts them by Pod.
	Answers map[string]int
	// SeenAs counts them by the client's address that a proxy passed on to the server.
	SeenAs map[string]int
	// LongestStall is the most that a request was sent late. It shows whether the test itself lacked CPU time.
	LongestStall time.Duration
}

// Requests counts those that were answered or failed, downloads included.
func (t Tally) Requests() int { return len(t.Answered) + len(t.Failures) }

// Clients send requests at a fixed rate, whatever becomes of earlier ones. Each has a new connection, and none is retried.
type Clients struct {
	dial Dialer
	log  *slog.Logger

	mu    sync.Mutex
	tally Tally
}

func newClients(dial Dialer, log *slog.Logger) *Clients {
	return &Clients{dial: dial, log: log, tally: Tally{Answers: map[string]int{}, SeenAs: map[string]int{}}}
}

// Probe sends one short request.
func Probe(dial Dialer) error { return newClients(dial, nil).exchange("/", time.Now()) }

// StartClients sends requests until the context ends.
func StartClients(ctx context.Context, dial Dialer, log *slog.Logger) *Clients {
	c := newClients(dial, log)
	go c.repeat(ctx, "/", time.Second/RequestsPerSecond)
	go c.repeat(ctx, downloadPath, DownloadTime/Downloads)
	return c
}

// Tally returns the counts so far.
func (c *Clients) Tally() (tally Tally) {
	c.record(func(t *Tally) {
		tally = *t
		// The slices are only appended to, so they need no copy.
		tally.Failures, tally.Answered, tally.CutOn = slices.Clip(t.Failures), slices.Clip(t.Answered), slices.Clip(t.CutOn)
		tally.Answers, tally.SeenAs = maps.Clone(t.Answers), maps.Clone(t.SeenAs)
	})
	return tally
}

func (c *Clients) record(edit func(*Tally)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.tally)
}

func (c *Clients) repeat(ctx context.Context, path string, interval time.Duration) {
	for next := time.Now(); ctx.Err() == nil; next = next.Add(interval) {
		time.Sleep(time.Until(next))
		c.record(func(t *Tally) { t.LongestStall = max(t.LongestStall, time.Since(next)) })
		go c.get(path)
	}
}

func (c *Clients) get(path string) {
	sent := time.Now()
	if err := c.exchange(path, sent); err != nil {
		c.log.Info("request failed", "sent", sent, "error", err)
		c.record(func(t *Tally) { t.Failures = append(t.Failures, Failure{sent, err}) })
	}
}

// exchange returns an error if no answer began.
func (c *Clients) exchange(path string, sent time.Time) error {
	conn, err := c.dial(sent.Add(Timeout))
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.0\r\n\r\n", path); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReaderSize(conn, 256), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	c.record(func(t *Tally) {
		t.Answered = append(t.Answered, sent)
		t.Answers[response.Header.Get(podHeader)]++
		t.SeenAs[response.Header.Get(clientHeader)]++
	})
	if path == downloadPath {
		err := download(conn, response.Body)
		c.record(func(t *Tally) {
			t.Downloads++
			if err != nil {
				c.log.Info("download cut", "pod", response.Header.Get(podHeader), "error", err)
				t.CutOn = append(t.CutOn, response.Header.Get(nodeHeader))
			}
		})
	}
	return nil
}

func download(conn net.Conn, body io.Reader) error {
	chunk := make([]byte, chunkSize)
	for range chunks {
		if err := conn.SetDeadline(time.Now().Add(chunkInterval + Timeout)); err != nil {
			return err
		}
		if _, err := io.ReadFull(body, chunk); err != nil {
			return err
		}
	}
	return nil
}
