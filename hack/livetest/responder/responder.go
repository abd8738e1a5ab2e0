// Package responder is the target that the live test's balancers check and send traffic to. It keeps no state: what a
// health check looks like shows in which paths it passes.
package responder

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"time"
)

// The responder answers alike on both ports. They are valid nodePorts, so that it can stand in for a node.
const (
	Port      = 30080
	OtherPort = 30081
)

// The paths.
const (
	// PathOK passes.
	PathOK = "/ok"
	// PathPlain passes only on a connection without a PROXY header, and PathProxied only on one with it.
	PathPlain   = "/plain"
	PathProxied = "/proxied"
	// PathHost passes only a request with a Host header, even an empty one, and PathNoHost only one without.
	PathHost   = "/host"
	PathNoHost = "/no-host"
	// PathHTTP10 and PathHTTP11 each pass only that version of HTTP.
	PathHTTP10 = "/http-1.0"
	PathHTTP11 = "/http-1.1"
	// PathSilent gets no answer, so that a check neither passes nor fails until it times out.
	PathSilent = "/silent"
	// PathStream sends a line each second.
	PathStream = "/stream"
)

const (
	// Greeting is each line of an answer.
	Greeting = "robotlb responder\n"

	// The ports are open to the internet, so a connection gets limited time and memory.
	lifetime   = 15 * time.Minute
	maxRequest = 16 << 10
)

// Serve answers connections until the listener fails.
func Serve(listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go Answer(conn)
	}
}

// Answer answers one request and closes the connection.
func Answer(conn net.Conn) {
	defer conn.Close()
	// The other end sees whatever goes wrong, and TCP health checks send no request at all.
	_ = answer(conn)
}

func answer(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(lifetime)); err != nil {
		return err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxRequest))
	proxied, err := skipProxyHeader(reader)
	if err != nil {
		return err
	}
	path, version, hasHost, err := readRequest(reader)
	if err != nil {
		return err
	}
	status := http.StatusNotFound
	switch {
	case path == PathSilent:
		_, err := io.Copy(io.Discard, reader)
		return err
	case path == PathOK, path == PathStream,
		path == PathPlain && !proxied, path == PathProxied && proxied,
		path == PathNoHost && !hasHost, path == PathHost && hasHost,
		path == PathHTTP10 && version == "HTTP/1.0", path == PathHTTP11 && version == "HTTP/1.1":
		status = http.StatusOK
	}
	_, err = fmt.Fprintf(conn, "HTTP/1.0 %d %s\r\n\r\n%s", status, http.StatusText(status), Greeting)
	for err == nil && path == PathStream {
		time.Sleep(time.Second)
		_, err = io.WriteString(conn, Greeting)
	}
	return err
}

// readRequest does without http.ReadRequest, which cannot tell an empty Host header from none.
func readRequest(reader *bufio.Reader) (path, version string, hasHost bool, err error) {
	var method string
	if _, err := fmt.Fscanln(reader, &method, &path, &version); err != nil {
		return "", "", false, err
	}
	header, err := textproto.NewReader(reader).ReadMIMEHeader()
	return path, version, header["Host"] != nil, err
}

// skipProxyHeader reads a PROXY header of version 1 or 2, and reports whether there was one.
func skipProxyHeader(reader *bufio.Reader) (bool, error) {
	const signature = "\r\n\r\n\x00\r\nQUIT\n"
	start, err := reader.Peek(len(signature))
	switch {
	case err != nil:
		return false, err
	case bytes.HasPrefix(start, []byte("PROXY ")):
		_, err := reader.ReadString('\n')
		return true, err
	case string(start) == signature:
		// The signature is followed by the command, the address family, and the length of the rest.
		var fixed [len(signature) + 4]byte
		if _, err := io.ReadFull(reader, fixed[:]); err != nil {
			return true, err
		}
		_, err := reader.Discard(int(binary.BigEndian.Uint16(fixed[len(fixed)-2:])))
		return true, err
	default:
		return false, nil
	}
}
