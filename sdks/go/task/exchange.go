package task

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"taskcoordinator/internal/protocol"
)

const (
	logChunkBytes = 64 << 10
	logDelay      = 10 * time.Millisecond
)

var errTryOver = errors.New("the try is over")

// An exchange is the host's side of one try's stream. Any goroutine may use it.
type exchange struct {
	stream protocol.Host_ExecuteServer

	lastID  atomic.Uint64
	waiting sync.Map      // request id to chan *protocol.Reply
	deaf    chan struct{} // closed once no more replies can come

	sending sync.Mutex
	log     []byte
	over    bool
}

// listen hands out replies and cancellations until the stream ends.
func (e *exchange) listen(cancel context.CancelCauseFunc) {
	defer close(e.deaf)
	for {
		message, err := e.stream.Recv()
		if err != nil {
			return
		}
		switch kind := message.Kind.(type) {
		case *protocol.ExecuteRequest_Cancel:
			cancel(cancellation(kind.Cancel.GetReason()))
		case *protocol.ExecuteRequest_Reply:
			if waiter, ok := e.waiting.LoadAndDelete(kind.Reply.GetId()); ok {
				waiter.(chan *protocol.Reply) <- kind.Reply
			}
		}
	}
}

// A cancellation is a context.Canceled that says why.
type cancellation string

func (c cancellation) Error() string { return "the try was cancelled: " + string(c) }
func (c cancellation) Unwrap() error { return context.Canceled }

func (e *exchange) ask(ctx context.Context, request *protocol.Request) (*protocol.Reply, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// gRPC would end the whole stream over a message that it cannot encode.
	if _, err := proto.Marshal(request); err != nil {
		return nil, NoRetry(errors.New("the text is not valid UTF-8"))
	}
	request.Id = e.lastID.Add(1)
	answer := make(chan *protocol.Reply, 1)
	e.waiting.Store(request.Id, answer)
	defer e.waiting.Delete(request.Id)
	if err := e.send(&protocol.ExecuteResponse{Kind: &protocol.ExecuteResponse_Request{Request: request}}); err != nil {
		return nil, err
	}
	var reply *protocol.Reply
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case reply = <-answer:
	case <-e.deaf:
		if len(answer) == 0 {
			return nil, errTryOver
		}
		reply = <-answer
	}
	if refusal, ok := reply.Kind.(*protocol.Reply_Error); ok {
		return nil, errors.New(refusal.Error)
	}
	return reply, nil
}

// send puts a message after everything logged so far. An outcome is the last one.
func (e *exchange) send(message *protocol.ExecuteResponse) error {
	e.sending.Lock()
	defer e.sending.Unlock()
	if e.over {
		return errTryOver
	}
	e.over = message.GetOutcome() != nil
	if err := e.flushLog(); err != nil {
		return err
	}
	return e.stream.Send(message)
}

// Write adds to the try's log. It blocks while the coordinator is behind, which bounds the memory used.
func (e *exchange) Write(text []byte) (int, error) {
	e.sending.Lock()
	defer e.sending.Unlock()
	if e.over {
		return 0, errTryOver
	}
	if len(e.log) == 0 {
		time.AfterFunc(logDelay, func() {
			e.sending.Lock()
			defer e.sending.Unlock()
			_ = e.flushLog() // a broken stream also cancels the handler's context
		})
	}
	e.log = append(e.log, text...)
	if len(e.log) >= logChunkBytes {
		return len(text), e.flushLog()
	}
	return len(text), nil
}

// flushLog needs the sending lock.
func (e *exchange) flushLog() error {
	if len(e.log) == 0 {
		return nil
	}
	chunk := e.log
	e.log = nil
	return e.stream.Send(&protocol.ExecuteResponse{Kind: &protocol.ExecuteResponse_Log{Log: chunk}})
}
