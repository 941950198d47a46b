package task

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"taskcoordinator/internal/protocol"
	"taskcoordinator/internal/session"
)

// With errors.Is, a unit test can tell how a handler's error would end its task.
var (
	// ErrSkipped matches the errors of [Skip].
	ErrSkipped = errors.New("skipped")
	// ErrNoRetry matches the errors of [NoRetry].
	ErrNoRetry = errors.New("failed without retry")
)

// Skip returns an error that, when a handler returns it, marks the task as skipped. It may be wrapped.
func Skip(reason string) error {
	return &skipError{reason}
}

// NoRetry marks err as one that another try cannot cure: when a handler returns it, wrapped or not,
// the task fails whatever retries it has left. NoRetry(nil) is nil.
func NoRetry(err error) error {
	if err == nil {
		return nil
	}
	return &finalError{err}
}

type skipError struct{ reason string }

func (e *skipError) Error() string        { return "skipped: " + e.reason }
func (e *skipError) Is(target error) bool { return target == ErrSkipped }

type finalError struct{ error }

func (e *finalError) Unwrap() error        { return e.error }
func (e *finalError) Is(target error) bool { return target == ErrNoRetry }

// run calls the handler in a goroutine of its own, so that even runtime.Goexit gives an outcome.
func (h Handler) run(ctx context.Context, s *session.Session, arguments map[string][]byte) *protocol.Outcome {
	done := make(chan *protocol.Outcome)
	go func() {
		outcome := failed(&protocol.Failure{Message: "the handler called runtime.Goexit", Retryable: true})
		defer func() {
			if cause := recover(); cause != nil {
				outcome = failed(&protocol.Failure{Message: fmt.Sprint("panic: ", cause), Traceback: traceback(), Retryable: true})
			}
			done <- outcome
		}()
		if result, err := h.call(ctx, arguments); err != nil {
			outcome = outcomeOfError(err)
		} else {
			outcome = outcomeOfResult(s, result)
		}
	}()
	return <-done
}

func outcomeOfResult(s *session.Session, result any) *protocol.Outcome {
	text, err := encode(s, result)
	if err != nil {
		return outcomeOfError(NoRetry(fmt.Errorf("the result: %w", err)))
	}
	return &protocol.Outcome{Kind: &protocol.Outcome_Success{Success: &protocol.Success{Value: text}}}
}

func outcomeOfError(err error) *protocol.Outcome {
	if skip, ok := errors.AsType[*skipError](err); ok {
		return &protocol.Outcome{Kind: &protocol.Outcome_Skip{Skip: &protocol.Skip{Reason: validText(skip.reason)}}}
	}
	if errors.Is(err, ErrSkipped) {
		return outcomeOfError(Skip(err.Error()))
	}
	if refused, ok := errors.AsType[*bindingError](err); ok {
		return failed(&protocol.Failure{Message: err.Error(), Arguments: refused.names})
	}
	failure := &protocol.Failure{Message: err.Error(), Retryable: !errors.Is(err, ErrNoRetry)}
	// By convention, errors that record a stack print it for %+v.
	if detailed := fmt.Sprintf("%+v", err); detailed != failure.Message {
		failure.Traceback = detailed
	}
	return failed(failure)
}

func failed(failure *protocol.Failure) *protocol.Outcome {
	failure.Message, failure.Traceback = validText(failure.Message), validText(failure.Traceback)
	return &protocol.Outcome{Kind: &protocol.Outcome_Failure{Failure: failure}}
}

// traceback formats the stack of a panicking goroutine, without the runtime's and the SDK's frames.
func traceback() string {
	callers := make([]uintptr, 100)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	var text strings.Builder
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !hasAnyPrefix(frame.Function, "runtime.", "taskcoordinator/task.", "taskcoordinator/internal/") {
			fmt.Fprintf(&text, "%s\n\t%s:%d\n", frame.Function, frame.File, frame.Line)
		}
	}
	return text.String()
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
