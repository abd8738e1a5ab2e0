// Package web is the application of the traffic test: the server in each Pod, and its clients.
package web

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// DownloadTime is how long a download takes.
	DownloadTime = chunks * chunkInterval

	chunks        = 20
	chunkInterval = 500 * time.Millisecond
	chunkSize     = 512
	downloadPath  = "/download"
	podHeader     = "Pod"
	nodeHeader    = "Node"
	// clientHeader is how a proxy tells the server the client's address. The server sends it back.
	clientHeader = "X-Real-Ip"
)

// Server answers one request on each connection.
type Server struct {
	Pod, Node string
	// ProxyProtocol closes any connection that does not start with a PROXY header.
	ProxyProtocol bool
}

// Serve returns when the listener is closed and the open requests are finished.
func (s Server) Serve(listener net.Listener) {
	var open sync.WaitGroup
	defer open.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		open.Go(func() {
			defer conn.Close()
			// The client counts what goes wrong.
			_ = s.answer(conn)
		})
	}
}

func (s Server) answer(conn net.Conn) error {
	if err := conn.SetReadDeadline(time.Now().Add(Timeout)); err != nil {
		return err
	}
	reader := bufio.NewReaderSize(conn, 256)
	if s.ProxyProtocol {
		if line, err := reader.ReadString('\n'); err != nil || !strings.HasPrefix(line, "PROXY TCP4 ") {
			return fmt.Errorf("%q is no PROXY header", line)
		}
	}
	request, err := http.ReadRequest(reader)
	if err != nil {
		return err
	}
	count := 0
	if request.URL.Path == downloadPath {
		count = chunks
	}
	_, err = fmt.Fprintf(conn, "HTTP/1.0 200 OK\r\n%s: %s\r\n%s: %s\r\n%s: %s\r\nContent-Length: %d\r\n\r\n",
		podHeader, s.Pod, nodeHeader, s.Node, clientHeader, request.Header.Get(clientHeader), count*chunkSize)
	for ; err == nil && count > 0; count-- {
		time.Sleep(chunkInterval)
		_, err = io.WriteString(conn, strings.Repeat("x", chunkSize))
	}
	return err
}
