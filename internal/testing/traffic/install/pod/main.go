// Command pod is the program in the test's own images. Given an address it serves the traffic test's application there,
// and with none it only waits, as a Pod's pause container must.
package main

import (
	"context"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	"robotlb/internal/testing/traffic/web"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	if len(os.Args) > 1 {
		listener, err := net.Listen("tcp", os.Args[1])
		if err != nil {
			log.Fatal(err)
		}
		go web.Server{Pod: os.Getenv("HOSTNAME")}.Serve(listener)
	}
	<-ctx.Done()
	stop()
}
