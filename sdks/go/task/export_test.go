package task

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

// ServeForTest is Serve without its hold on the process. It returns the socket's path.
func ServeForTest(t *testing.T, handlers []Handler) string {
	folder, err := os.MkdirTemp("/tmp", "host") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	listener, err := net.Listen("unix", filepath.Join(folder, "socket"))
	if err != nil {
		t.Fatal(err)
	}
	server := (&host{handlers: handlers}).server()
	t.Cleanup(server.Stop)
	go server.Serve(listener)
	return listener.Addr().String()
}
