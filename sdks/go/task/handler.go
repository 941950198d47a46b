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
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"taskcoordinator/internal/protocol"
	"taskcoordinator/internal/value"
)

// A Handler is a function that is registered for one task of one Dag, or by name. Pass it to [Serve].
type Handler struct {
	id         handlerID
	source     source
	parameters []parameter
	returns    []byte
	call       func(ctx context.Context, arguments map[string][]byte) (any, error)
	refusal    error
}

// A handlerID has either a Dag id and a task id, or a name.
type handlerID struct {
	dagID, taskID string
	name          string
	named         bool
}

func (id handlerID) check() error {
	if id.named && (id.name == "" || !utf8.ValidString(id.name)) {
		return errors.New("it needs a name")
	}
	if !id.named && (id.dagID == "" || id.taskID == "" || !utf8.ValidString(id.dagID+id.taskID)) {
		return errors.New("it needs a Dag id and a task id; for a handler of every Dag, use task.HandleNamed")
	}
	return nil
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
	return withResult(handlerID{dagID: dagID, taskID: taskID}, locate(fn), fn)
}

// HandleVoid is [Handle] for a function that has no result.
func HandleVoid[Args any](dagID, taskID string, fn func(context.Context, Args) error) Handler {
	return withoutResult(handlerID{dagID: dagID, taskID: taskID}, locate(fn), fn)
}

// HandleNamed is [Handle] for every stub of this name, in any Dag. A handler for the exact Dag and task wins over it.
func HandleNamed[Args, Result any](name string, fn func(context.Context, Args) (Result, error)) Handler {
	return withResult(handlerID{name: name, named: true}, locate(fn), fn)
}

// HandleNamedVoid is [HandleNamed] for a function that has no result.
func HandleNamedVoid[Args any](name string, fn func(context.Context, Args) error) Handler {
	return withoutResult(handlerID{name: name, named: true}, locate(fn), fn)
}

func withResult[Args, Result any](id handlerID, where source, fn func(context.Context, Args) (Result, error)) Handler {
	h := register(id, where, fn)
	schema, err := value.SchemaOf(reflect.TypeFor[Result](), value.Outgoing)
	if err == nil {
		h.returns, err = schemaText(schema)
	}
	if err != nil && h.refusal == nil {
		h.refusal = fmt.Errorf("its result: %w", err)
	}
	return h
}

func withoutResult[Args any](id handlerID, where source, fn func(context.Context, Args) error) Handler {
	h := register(id, where, func(ctx context.Context, args Args) (any, error) {
		return nil, fn(ctx, args)
	})
	h.returns = []byte(`{"type":"null"}`)
	return h
}

func register[Args, Result any](id handlerID, where source, fn func(context.Context, Args) (Result, error)) Handler {
	h := Handler{id: id, source: where, refusal: id.check()}
	if h.refusal == nil && where.isNil {
		h.refusal = errors.New("its function is nil")
	}
	if h.refusal == nil {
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

func (h Handler) description() *protocol.Handler {
	described := &protocol.Handler{
		DagId:         h.id.dagID,
		TaskId:        h.id.taskID,
		HandlerName:   h.id.name,
		Name:          h.source.function,
		Location:      h.source.location(),
		Documentation: h.source.documentation(),
		Returns:       h.returns,
	}
	for _, p := range h.parameters {
		described.Parameters = append(described.Parameters, &protocol.Parameter{
			Name: p.Name, Schema: p.schemaText, Required: p.required(), DefaultValue: p.fallback,
		})
	}
	return described
}

func (h Handler) loadError() *protocol.LoadError {
	message := fmt.Sprintf("%s cannot be a handler: %v", h.source.function, h.refusal)
	return &protocol.LoadError{
		Location:    h.source.location(),
		Message:     validText(message),
		DagId:       validText(h.id.dagID),
		TaskId:      validText(h.id.taskID),
		HandlerName: validText(h.id.name),
	}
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
