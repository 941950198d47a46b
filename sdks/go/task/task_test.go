package task_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"taskcoordinator/internal/protocol"
	"taskcoordinator/task"
)

func connect(t *testing.T, handlers ...task.Handler) protocol.HostClient {
	t.Helper()
	connection, err := grpc.NewClient("unix:"+task.ServeForTest(t, handlers), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { connection.Close() })
	return protocol.NewHostClient(connection)
}

func describe(t *testing.T, handlers ...task.Handler) *protocol.DescribeResponse {
	t.Helper()
	response, err := connect(t, handlers...).Describe(t.Context(), &protocol.DescribeRequest{})
	if err != nil {
		t.Fatal(err)
	}
	return response
}

// execute runs task t of Dag d. It answers a request for a variable with the key in capitals,
// except that it answers the key "cancel" by cancelling.
func execute(t *testing.T, handler task.Handler) *protocol.Outcome {
	t.Helper()
	stream, err := connect(t, handler).Execute(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	start := &protocol.Start{Context: &protocol.Context{DagId: "d", TaskId: "t"}}
	next := &protocol.ExecuteRequest{Kind: &protocol.ExecuteRequest_Start{Start: start}}
	for {
		sendErr := stream.Send(next)
		response, err := stream.Recv()
		if err != nil {
			t.Fatal(sendErr, err)
		}
		if response.GetOutcome() != nil {
			return response.GetOutcome()
		}
		key := response.GetRequest().GetGetVariable()
		reply := &protocol.Reply{Id: response.GetRequest().GetId(), Kind: &protocol.Reply_Variable{Variable: strings.ToUpper(key)}}
		next = &protocol.ExecuteRequest{Kind: &protocol.ExecuteRequest_Reply{Reply: reply}}
		if key == "cancel" {
			next.Kind = &protocol.ExecuteRequest_Cancel{Cancel: &protocol.Cancel{Reason: "too slow"}}
		}
	}
}

func executeFunc(t *testing.T, body func(context.Context) error) *protocol.Outcome {
	t.Helper()
	return execute(t, task.HandleVoid("d", "t", func(ctx context.Context, _ struct{}) error { return body(ctx) }))
}

func echo[Args any](_ context.Context, args Args) (Args, error) { return args, nil }

func answer() int { return 42 }

// leaf gives the answer.
//
// It has two paragraphs.
//
//go:noinline
func leaf(context.Context, struct{}) (int, error) { return answer(), nil }

type shop struct{}

func (*shop) open(context.Context, struct{}) error { return nil }

func TestHandlersAreLocatedInTheUsersSource(t *testing.T) {
	described := describe(t, task.Handle("d", "a", leaf), task.HandleVoid("d", "b", new(shop).open))
	for i, want := range []struct{ name, line string }{{".leaf", "func leaf("}, {".open", "described := describe("}} {
		handler := described.Handlers[i]
		source, err := os.ReadFile(handler.Location.File)
		if err != nil {
			t.Fatal(err)
		}
		line := strings.Split(string(source), "\n")[handler.Location.Line-1]
		if !strings.HasSuffix(handler.Name, want.name) || !strings.Contains(line, want.line) {
			t.Errorf("%s is located at %q", handler.Name, line)
		}
	}
}

func TestAHandlersCommentIsItsDocumentation(t *testing.T) {
	got := describe(t, task.HandleNamed("leaf", leaf)).Handlers[0].Documentation
	if want := "leaf gives the answer.\n\nIt has two paragraphs."; got != want {
		t.Errorf("got %q", got)
	}
}

func TestABadRegistrationIsALoadErrorAndTheRestAreServed(t *testing.T) {
	type badDefault struct {
		Top int `json:"top" default:"many"`
	}
	for want, handler := range map[string]task.Handler{
		"must take a struct, not int":  task.Handle("d", "t", echo[int]),
		`parameter "top": its default`: task.Handle("d", "t", echo[badDefault]),
		"needs a Dag id":               task.Handle("", "t", leaf),
		"needs a name":                 task.HandleNamed("", leaf),
		"function is nil":              task.HandleVoid[struct{}]("d", "t", nil),
		"its result: JSON cannot hold": task.Handle("d", "t", func(context.Context, struct{}) (func(), error) { return nil, nil }),
		"came from neither":            {},
	} {
		described := describe(t, handler, task.Handle("d", "good", leaf))
		if len(described.Handlers) != 1 || len(described.LoadErrors) != 1 || !strings.Contains(described.LoadErrors[0].Message, want) {
			t.Errorf("got %v, want %q", described, want)
		}
	}
}

func TestAbsentArgumentsTakeTheirDefaults(t *testing.T) {
	type Paging struct {
		Top int `json:"top" default:"3"`
	}
	type args struct {
		*Paging
		Code string   `json:"code" default:"007"`
		Tags []string `json:"tags" default:"[\"a\"]"`
		Note *string  `json:"note" default:"null"`
		Dry  bool     `json:"dry,omitzero"`
	}
	outcome := execute(t, task.Handle("d", "t", echo[args]))
	if want := `{"top":3,"code":"007","tags":["a"],"note":null}`; string(outcome.GetSuccess().GetValue()) != want {
		t.Errorf("got %v, want %s", outcome, want)
	}
}

func TestWrappingKeepsTheMeaningOfAnError(t *testing.T) {
	wrapped := func(err error) *protocol.Outcome {
		return executeFunc(t, func(context.Context) error { return fmt.Errorf("loading: %w", err) })
	}
	if got := wrapped(task.Skip("Sunday")); got.GetSkip().GetReason() != "Sunday" {
		t.Errorf("Skip gave %v", got)
	}
	if got := wrapped(task.NoRetry(errors.New("gone"))).GetFailure(); got.GetMessage() != "loading: gone" || got.GetRetryable() {
		t.Errorf("NoRetry gave %v", got)
	}
	if got := wrapped(errors.New("bad \xff")).GetFailure(); got.GetMessage() != "loading: bad \uFFFD" || !got.GetRetryable() {
		t.Errorf("a plain error gave %v", got)
	}
	if task.NoRetry(nil) != nil || !errors.Is(task.NoRetry(os.ErrExist), os.ErrExist) {
		t.Error("NoRetry changed what an error is")
	}
}

func TestAPanicShowsOnlyTheHandlersFrames(t *testing.T) {
	failure := executeFunc(t, func(context.Context) error { panic("boom") }).GetFailure()
	trace := failure.GetTraceback()
	if failure.GetMessage() != "panic: boom" || !strings.Contains(trace, "task_test.go:") ||
		strings.Contains(trace, "runtime.") || strings.Contains(trace, "outcome.go") {
		t.Errorf("got %v", failure)
	}
}

func TestAHandlerThatEndsItsGoroutineFails(t *testing.T) {
	outcome := executeFunc(t, func(context.Context) error { runtime.Goexit(); return nil })
	if !strings.Contains(outcome.GetFailure().GetMessage(), "Goexit") {
		t.Errorf("got %v", outcome)
	}
}

func TestCancellationCarriesItsReason(t *testing.T) {
	var err error
	executeFunc(t, func(ctx context.Context) error { _, err = task.GetVariable(ctx, "cancel"); return nil })
	if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "too slow") {
		t.Errorf("got %v", err)
	}
}

func TestManyGoroutinesEachGetTheirOwnReply(t *testing.T) {
	got := make([]string, 200)
	executeFunc(t, func(ctx context.Context) error {
		var group sync.WaitGroup
		for i := range got {
			group.Go(func() { got[i], _ = task.GetVariable(ctx, fmt.Sprint("key", i)) })
		}
		group.Wait()
		return nil
	})
	for i, value := range got {
		if value != fmt.Sprint("KEY", i) {
			t.Fatalf("request %d got %q", i, value)
		}
	}
}

func TestAKeyThatIsNotUTF8FailsOnlyItsRequest(t *testing.T) {
	outcome := executeFunc(t, func(ctx context.Context) error { _, err := task.GetVariable(ctx, "\xff"); return err })
	if !strings.Contains(outcome.GetFailure().GetMessage(), "UTF-8") {
		t.Errorf("got %v", outcome)
	}
}

func TestRequestsOutsideATryFail(t *testing.T) {
	var leaked context.Context
	executeFunc(t, func(ctx context.Context) error { leaked = context.WithoutCancel(ctx); return nil })
	for want, ctx := range map[string]context.Context{"the try is over": leaked, "running handler": t.Context()} {
		if err := task.SetXCom(ctx, "key", 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
