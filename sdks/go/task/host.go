package task

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"taskcoordinator/internal/protocol"
	"taskcoordinator/internal/session"
)

const sdkName = "taskcoordinator-go 0.1.0"

// A host serves the protocol's two calls.
type host struct {
	protocol.UnimplementedHostServer
	handlers []Handler
	// The coordinator gives a host one try at a time, so a log call needs no context to find its try.
	running atomic.Pointer[exchange]
}

func (h *host) server() *grpc.Server {
	// Fixed windows spare each try the pings with which gRPC would otherwise size them.
	const window = 16 << 20
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
	)
	protocol.RegisterHostServer(server, h)
	return server
}

func (h *host) Describe(context.Context, *protocol.DescribeRequest) (*protocol.DescribeResponse, error) {
	response := &protocol.DescribeResponse{ProtocolVersion: 1, Language: "go", Sdk: sdkName}
	for _, handler := range h.handlers {
		switch {
		case handler.call == nil:
			response.LoadErrors = append(response.LoadErrors, &protocol.LoadError{
				Message: "task.Serve got a Handler that came from neither task.Handle nor one of its variants",
			})
		case handler.refusal != nil:
			response.LoadErrors = append(response.LoadErrors, handler.loadError())
		default:
			response.Handlers = append(response.Handlers, handler.description())
		}
	}
	return response, nil
}

func (h *host) Execute(stream protocol.Host_ExecuteServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := first.GetStart()
	if start == nil {
		return status.Error(codes.InvalidArgument, "the first message of a try must be `start`")
	}
	e := &exchange{stream: stream, deaf: make(chan struct{})}
	return e.send(&protocol.ExecuteResponse{Kind: &protocol.ExecuteResponse_Outcome{Outcome: h.attempt(e, start)}})
}

func (h *host) attempt(e *exchange, start *protocol.Start) *protocol.Outcome {
	handler, err := h.find(start)
	if err != nil {
		return outcomeOfError(NoRetry(err))
	}
	try, err := parseTry(start.Context)
	if err != nil {
		return outcomeOfError(NoRetry(err))
	}
	s := &session.Session{Try: try, MaxValueBytes: start.MaxValueBytes, Files: session.NewFiles(start.FileFolder), Ask: e.ask}
	for _, text := range start.Arguments {
		s.Files.NoteGiven(text)
	}
	ctx, cancel := context.WithCancelCause(s.Attach(e.stream.Context()))
	defer cancel(errTryOver)
	go e.listen(cancel)
	h.running.Store(e)
	defer h.running.CompareAndSwap(e, nil)
	return handler.run(ctx, s, start.Arguments)
}

func (h *host) find(start *protocol.Start) (Handler, error) {
	wanted := handlerID{name: start.HandlerName, named: true}
	if start.HandlerName == "" {
		wanted = handlerID{dagID: start.Context.GetDagId(), taskID: start.Context.GetTaskId()}
	}
	for _, handler := range h.handlers {
		if handler.id == wanted && handler.call != nil {
			if handler.refusal != nil {
				return handler, errors.New(handler.loadError().Message)
			}
			return handler, nil
		}
	}
	if wanted.named {
		return Handler{}, fmt.Errorf("no handler is named %q", wanted.name)
	}
	return Handler{}, fmt.Errorf("no handler is registered for task %q of Dag %q", wanted.taskID, wanted.dagID)
}

// Write adds to the log of the running try, or to standard error between tries.
func (h *host) Write(text []byte) (int, error) {
	if e := h.running.Load(); e != nil {
		if n, err := e.Write(text); err == nil {
			return n, nil
		}
	}
	return os.Stderr.Write(text)
}
