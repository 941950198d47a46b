package task

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

const socketVariable = "TASK_COORDINATOR_SOCKET"

// Serve makes this program a host for the handlers. Call it last in main: it never returns.
//
// Unless the program has set a default [slog.Logger], Serve sets one that writes to the running try's
// log. When the coordinator goes away, Serve ends the program and every process that it started.
// A program that was not started by the coordinator says so and exits with status 2.
func Serve(handlers ...Handler) {
	socket := os.Getenv(socketVariable)
	if socket == "" {
		fmt.Fprintf(os.Stderr, "%s is a Task Coordinator host, and %s is not set.\n"+
			"Name it as the `command` of a handler-host.yaml, and the coordinator will start it.\n",
			filepath.Base(os.Args[0]), socketVariable)
		os.Exit(2)
	}
	listener, err := net.Listen("unix", socket)
	if err == nil {
		h := &host{handlers: handlers}
		routeLogs(h)
		watchCoordinator(socket)
		err = h.server().Serve(listener)
	}
	fmt.Fprintln(os.Stderr, "cannot serve the coordinator:", err)
	os.Exit(1)
}

func routeLogs(tryLog io.Writer) {
	// slog.SetDefault redirects the log package, which is the only trace that it leaves.
	if log.Writer() != os.Stderr {
		return
	}
	flags := log.Flags()
	slog.SetDefault(slog.New(slog.NewTextHandler(tryLog, nil)))
	// log.Fatal exits before a chunk could be sent, but the coordinator also reads standard error.
	log.SetOutput(os.Stderr)
	log.SetFlags(flags)
}

func watchCoordinator(socket string) {
	// A handler that prints after the coordinator's death must not end the host before it has tidied up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	lifeline := os.Stdin
	if null, err := os.Open(os.DevNull); err == nil {
		os.Stdin = null // or a handler that reads it would wait for ever
	}
	go func() {
		// Nobody is left to hear of an error in any of these.
		_, _ = io.Copy(io.Discard, lifeline)
		_ = os.Remove(socket)
		_ = os.Remove(filepath.Dir(socket))
		_ = syscall.Kill(0, syscall.SIGKILL) // the whole process group, which the coordinator made for this host
	}()
}
