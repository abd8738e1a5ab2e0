package responder

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
)

func TestAPathPassesWithOrWithoutTheHeader(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() { _ = Serve(listener) }()

	headers := map[string]string{
		"none":      "",
		"version 1": "PROXY TCP4 192.0.2.1 192.0.2.2 40000 80\r\n",
		"version 2": "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c\xc0\x00\x02\x01\xc0\x00\x02\x02\x9c\x40\x00\x50",
		"local":     "\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00",
	}
	for name, header := range headers {
		for path, passes := range map[string]bool{PathOK: true, PathPlain: header == "", PathProxied: header != "", "/": false} {
			if status := get(t, listener.Addr(), header+"GET "+path+" HTTP/1.0\r\n\r\n"); (status == http.StatusOK) != passes {
				t.Errorf("header %s, path %s: status %d", name, path, status)
			}
		}
	}
	if status := get(t, listener.Addr(), "GET "+PathHost+" HTTP/1.1\r\nhost: \r\n\r\n"); status != http.StatusOK {
		t.Errorf("an empty Host header: status %d", status)
	}
}

func get(t *testing.T, address net.Addr, request string) int {
	t.Helper()
	conn, err := net.Dial("tcp", address.String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, request); err != nil {
		t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}
