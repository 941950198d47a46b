// Package task runs Go functions as the handlers of Task Coordinator stubs.
//
// A handler takes a context and a struct whose fields are its parameters:
//
//	type greetArgs struct {
//		Name string `json:"name"`
//	}
//
//	func greet(ctx context.Context, args greetArgs) (string, error) {
//		return "Hello, " + args.Name, nil
//	}
//
//	func main() {
//		task.Serve(task.Handle("hello", "greet", greet))
//	}
package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"taskcoordinator/internal/protocol"
	"taskcoordinator/internal/value"
)

// A Handler is a function that is registered for one task of one Dag. Pass it to [Serve].
type Handler struct {
	dagID, taskID string
	name          string
	location      *protocol.Location
	parameters    []parameter
	returns       []byte
	call          func(ctx context.Context, arguments map[string][]byte) (any, error)
	refusal       error
}

// Handle registers fn for a task. What fn returns becomes the task's return_value XCom.
//
// Each field of the struct Args is a parameter, named as encoding/json would name it. A parameter is
// required unless its field has a `default:"..."` tag or the omitzero or omitempty option.
// Use struct{} for a handler without parameters.
//
// The context is cancelled when the try times out or is interrupted. An error or a panic fails the
// try, which may be retried; see [Skip] and [NoRetry] for the other endings.
//
// If JSON cannot hold Args or Result, the coordinator reports that and serves the other handlers.
func Handle[Args, Result any](dagID, taskID string, fn func(context.Context, Args) (Result, error)) Handler {
	h := register(dagID, taskID, fn, fn)
	schema, err := value.SchemaOf(reflect.TypeFor[Result](), value.Outgoing)
	if err == nil {
		h.returns, err = schemaText(schema)
	}
	if err != nil && h.refusal == nil {
		h.refusal = fmt.Errorf("its result: %w", err)
	}
	return h
}

// HandleVoid is [Handle] for a function that has no result.
func HandleVoid[Args any](dagID, taskID string, fn func(context.Context, Args) error) Handler {
	h := register(dagID, taskID, fn, func(ctx context.Context, args Args) (any, error) {
		return nil, fn(ctx, args)
	})
	h.returns = []byte(`{"type":"null"}`)
	return h
}

func register[Args, Result any](dagID, taskID string, original any, fn func(context.Context, Args) (Result, error)) Handler {
	h := Handler{dagID: validText(dagID), taskID: validText(taskID)}
	h.name, h.location = locate(original)
	switch {
	case dagID == "" || taskID == "" || !utf8.ValidString(dagID+taskID):
		h.refusal = errors.New("it needs a Dag id and a task id")
	case reflect.ValueOf(original).IsNil():
		h.refusal = errors.New("its function is nil")
	default:
		h.parameters, h.refusal = parametersOf(reflect.TypeFor[Args]())
	}
	h.call = func(ctx context.Context, arguments map[string][]byte) (any, error) {
		var args Args
		if err := bind(h.parameters, arguments, &args); err != nil {
			return nil, err
		}
		return fn(ctx, args)
	}
	return h
}

// locate finds where fn is written. A method value has no source of its own,
// so it is placed at the call of Handle.
func locate(fn any) (string, *protocol.Location) {
	const callerOfHandle = 3
	_, file, line, _ := runtime.Caller(callerOfHandle)
	name := "nil"
	if function := runtime.FuncForPC(reflect.ValueOf(fn).Pointer()); function != nil {
		name = function.Name()[strings.LastIndex(function.Name(), "/")+1:]
		name = strings.TrimSuffix(strings.TrimPrefix(name, "main."), "-fm")
		if ownFile, ownLine := function.FileLine(function.Entry()); strings.HasSuffix(ownFile, ".go") {
			file, line = ownFile, ownLine
		}
	}
	return name, &protocol.Location{File: validText(file), Line: uint32(line)}
}

func (h Handler) description() *protocol.Handler {
	described := &protocol.Handler{DagId: h.dagID, TaskId: h.taskID, Name: h.name, Location: h.location, Returns: h.returns}
	for _, p := range h.parameters {
		described.Parameters = append(described.Parameters, &protocol.Parameter{
			Name: p.Name, Schema: p.schemaText, Required: p.required(), DefaultValue: p.fallback,
		})
	}
	return described
}

func (h Handler) loadError() *protocol.LoadError {
	message := fmt.Sprintf("%s cannot be a handler: %v", h.name, h.refusal)
	return &protocol.LoadError{Location: h.location, Message: validText(message), DagId: h.dagID, TaskId: h.taskID}
}

// schemaText is empty for a schema that accepts anything, as the protocol asks.
func schemaText(schema *jsonschema.Schema) ([]byte, error) {
	text, err := json.Marshal(schema)
	if string(text) == "true" {
		return nil, nil
	}
	return text, err
}

// validText makes a string fit a protobuf message, which one stray byte would keep from being sent.
func validText(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}
