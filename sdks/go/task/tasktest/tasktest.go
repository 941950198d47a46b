// Package tasktest gives a handler its context in a unit test, with no coordinator.
package tasktest

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"taskcoordinator/internal/protocol"
	"taskcoordinator/internal/session"
	"taskcoordinator/internal/value"
	"taskcoordinator/task"
)

// Options say what a handler finds in its context. Any of them may be left out.
type Options struct {
	// The ids are "test" by default.
	DagID, TaskID, RunID string
	// MapIndex is nil for a task that is not mapped.
	MapIndex *int
	// TryNumber is 1 by default. The try is the task's last.
	TryNumber int
	// LogicalDate is the present by default, and the data interval starts and ends at it.
	LogicalDate, DataIntervalStart, DataIntervalEnd time.Time
	Params, Conf                                    map[string]any
	Traceparent                                     string
	// A variable that is not a string is stored as JSON.
	Variables   map[string]any
	Connections []task.Connection
	// XComs holds other tasks' values, by task id and key. For a mapped task, give a slice.
	XComs map[string]map[string]any
}

// Context returns a context to call a handler with, and a map that receives the XComs which it writes.
//
// Values pass through JSON as in a run, so an integer in that map or in the params is an int64,
// and a struct is a map[string]any. Files go to a folder that is removed after the test.
func Context(t testing.TB, options Options) (context.Context, map[string]any) {
	t.Helper()
	try := options.try(t)
	c := &coordinator{options: options, taskID: try.TaskID, written: map[string]any{}}
	s := &session.Session{Try: try, Files: session.NewFiles(t.TempDir()), Ask: c.ask}
	return s.Attach(t.Context()), c.written
}

func (o Options) try(t testing.TB) task.Try {
	t.Helper()
	params := map[string]any{}
	maps.Copy(params, o.Params)
	maps.Copy(params, o.Conf)
	date := cmp.Or(o.LogicalDate, time.Now())
	number := cmp.Or(o.TryNumber, 1)
	return task.Try{
		DagID:             cmp.Or(o.DagID, "test"),
		TaskID:            cmp.Or(o.TaskID, "test"),
		RunID:             cmp.Or(o.RunID, "test"),
		MapIndex:          *cmp.Or(o.MapIndex, new(-1)),
		Number:            number,
		Retries:           number - 1,
		LogicalDate:       date.UTC(),
		DataIntervalStart: cmp.Or(o.DataIntervalStart, date).UTC(),
		DataIntervalEnd:   cmp.Or(o.DataIntervalEnd, date).UTC(),
		Params:            throughJSON(t, params),
		Conf:              throughJSON(t, o.Conf),
		Traceparent:       o.Traceparent,
	}
}

func throughJSON(t testing.TB, object map[string]any) map[string]any {
	t.Helper()
	text, err := value.Encode(object, 0)
	if err == nil {
		object, err = value.Decode[map[string]any](text)
	}
	if err != nil {
		t.Fatalf("the params or conf: %v", err)
	}
	return object
}

// A coordinator answers a handler's requests from the options.
type coordinator struct {
	options Options
	taskID  string

	mutex   sync.Mutex
	written map[string]any
}

func (c *coordinator) ask(ctx context.Context, request *protocol.Request) (*protocol.Reply, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch kind := request.Kind.(type) {
	case *protocol.Request_GetVariable:
		return c.variable(kind.GetVariable)
	case *protocol.Request_GetConnection:
		return c.connection(kind.GetConnection)
	case *protocol.Request_GetXcom:
		return c.xcom(kind.GetXcom)
	case *protocol.Request_SetXcom:
		written, err := value.Decode[any](kind.SetXcom.Value)
		c.written[kind.SetXcom.Key] = written
		return &protocol.Reply{}, err
	}
	return &protocol.Reply{}, nil
}

func (c *coordinator) variable(key string) (*protocol.Reply, error) {
	switch found := c.options.Variables[key].(type) {
	case nil:
		return &protocol.Reply{}, nil
	case string:
		return &protocol.Reply{Kind: &protocol.Reply_Variable{Variable: found}}, nil
	default:
		text, err := value.Encode(found, 0)
		return &protocol.Reply{Kind: &protocol.Reply_Variable{Variable: string(text)}}, err
	}
}

func (c *coordinator) connection(id string) (*protocol.Reply, error) {
	for _, found := range c.options.Connections {
		if found.ID == id {
			extra, err := value.Encode(found.Extra, 0)
			return &protocol.Reply{Kind: &protocol.Reply_Connection{Connection: &protocol.Connection{
				ConnId:   id,
				ConnType: &found.Type,
				Host:     &found.Host,
				Schema:   &found.Schema,
				Login:    &found.Login,
				Password: &found.Password,
				Port:     new(uint32(found.Port)),
				Extra:    extra,
			}}}, err
		}
	}
	return &protocol.Reply{}, nil
}

func (c *coordinator) xcom(wanted *protocol.GetXCom) (*protocol.Reply, error) {
	own := wanted.TaskId == c.taskID
	found, ok := c.written[wanted.Key]
	if !own || !ok {
		found, ok = c.options.XComs[wanted.TaskId][wanted.Key]
	}
	if !ok {
		return &protocol.Reply{}, nil
	}
	text, err := value.Encode(found, 0)
	if err == nil && !own && wanted.MapIndex != nil && *wanted.MapIndex >= 0 {
		var instances []jsontext.Value
		if json.Unmarshal(text, &instances) != nil || int(*wanted.MapIndex) >= len(instances) {
			return &protocol.Reply{}, nil
		}
		text = instances[*wanted.MapIndex]
	}
	return &protocol.Reply{Kind: &protocol.Reply_Value{Value: text}}, err
}
