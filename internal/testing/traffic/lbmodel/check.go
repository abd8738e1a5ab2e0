package lbmodel

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"robotlb/internal/testing/hetznersim"
)

// check runs one health check against a target.
func (b Behaviour) check(ctx context.Context, ip netip.Addr, settings hetznersim.HealthCheck, proxyHeader bool) hetznersim.Health {
	deadline := time.Now().Add(time.Duration(settings.Timeout) * time.Second)
	conn, err := b.connect(ctx, netip.AddrPortFrom(ip, uint16(settings.Port)), deadline, proxyHeader)
	if err != nil {
		return failed(err, "layer4_timeout", "layer4_no_connection")
	}
	defer conn.Close()
	if settings.Protocol == hetznersim.TCP {
		return hetznersim.Health{Status: hetznersim.Healthy}
	}
	code, body, err := get(conn, b.request(ip, settings.HTTP), settings.HTTP)
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, strconv.Itoa(code))
		return ok
	}
	switch {
	case err != nil:
		return failed(err, "layer7_timeout", "unspecified")
	case !slices.ContainsFunc(settings.HTTP.StatusCodes, matches):
		return hetznersim.Health{Status: hetznersim.Unhealthy, Detail: "unexpected_http_status", HTTPStatusCode: code}
	case !strings.Contains(body, settings.HTTP.Response):
		return hetznersim.Health{Status: hetznersim.Unhealthy, Detail: "unexpected_http_content", HTTPStatusCode: code}
	default:
		return hetznersim.Health{Status: hetznersim.Healthy}
	}
}

func failed(err error, onTimeout, otherwise string) hetznersim.Health {
	if cause, ok := errors.AsType[net.Error](err); ok && cause.Timeout() {
		return hetznersim.Health{Status: hetznersim.Unhealthy, Detail: onTimeout}
	}
	return hetznersim.Health{Status: hetznersim.Unhealthy, Detail: otherwise}
}

func (b Behaviour) request(ip netip.Addr, settings *hetznersim.HealthCheckHTTP) string {
	version, host := "1.0", ""
	if b.ChecksUseHTTP11 {
		version = "1.1"
	}
	if settings.Domain != "" || b.ChecksNameAHost {
		host = "Host: " + cmp.Or(settings.Domain, ip.String()) + "\r\n"
	}
	return fmt.Sprintf("GET %s HTTP/%s\r\n%s\r\n", settings.Path, version, host)
}

func get(conn net.Conn, request string, settings *hetznersim.HealthCheckHTTP) (code int, body string, err error) {
	if _, err := io.WriteString(conn, request); err != nil {
		return 0, "", err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	if settings.Response == "" {
		return response.StatusCode, "", nil
	}
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

// ClientIP is the address that every PROXY header names.
const ClientIP = "192.0.2.1"

// connect returns a connection that has the deadline set.
func (b Behaviour) connect(ctx context.Context, to netip.AddrPort, deadline time.Time, proxyHeader bool) (net.Conn, error) {
	conn, err := b.dial(ctx, to, deadline)
	if err != nil {
		return nil, err
	}
	err = conn.SetDeadline(deadline)
	if err == nil && proxyHeader {
		_, err = fmt.Fprintf(conn, "PROXY TCP4 %s %s 40000 %d\r\n", ClientIP, to.Addr(), to.Port())
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (b Behaviour) dial(ctx context.Context, to netip.AddrPort, deadline time.Time) (net.Conn, error) {
	if b.Dial != nil {
		return b.Dial(ctx, to)
	}
	dialer := net.Dialer{Deadline: deadline, KeepAlive: -1}
	return dialer.DialContext(ctx, "tcp", to.String())
}
