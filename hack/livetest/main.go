// Command livetest asks a Hetzner project what the simulator has to guess, and then takes the real operator through a
// Service's life there. docs/live-test.md is its manual.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"

	"robotlb/internal/testing/rig"
)

// outside is all that the command uses of its surroundings.
type outside struct {
	args      []string
	token     string
	in        io.Reader
	out       io.Writer
	transport http.RoundTripper
	// dial connects to a balancer's public address.
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

func main() {
	rig.Main("live-test", func(ctx context.Context) error {
		return run(ctx, outside{
			args: os.Args[1:], token: os.Getenv(tokenVariable), in: os.Stdin, out: os.Stdout,
			transport: http.DefaultTransport, dial: new(net.Dialer).DialContext,
		})
	})
}

func run(ctx context.Context, o outside) error {
	cfg, err := parseConfig(o)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	}
	if err != nil {
		return err
	}
	p := newProject(cfg, o)
	if cfg.clean != "" {
		return p.cleanUp(ctx)
	}
	if err := p.survey(ctx); err != nil {
		return err
	}
	if err := p.announce(); err != nil {
		return err
	}
	if !cfg.yes {
		if err := confirm(ctx, o); err != nil {
			return err
		}
	}
	rows, err := p.runAll(ctx)
	printTable(o.out, rows)
	if slices.ContainsFunc(rows, func(r row) bool { return r.state == failed }) {
		err = errors.Join(err, errors.New("some experiments failed; the table has the errors, and -only repeats one"))
	}
	return errors.Join(err, ctx.Err())
}

func confirm(ctx context.Context, o outside) error {
	fmt.Fprint(o.out, "Type yes to go ahead: ")
	typed := make(chan string, 1)
	go func() {
		// Input that cannot be read is not a yes.
		line, _ := bufio.NewReader(o.in).ReadString('\n')
		typed <- line
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case line := <-typed:
		if !strings.EqualFold(strings.TrimSpace(line), "yes") {
			return errors.New("not confirmed, so nothing was created; type yes, or pass -yes")
		}
		return nil
	}
}
