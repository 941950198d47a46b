package task

import (
	"context"
	"errors"
	"fmt"

	"taskcoordinator/internal/protocol"
	"taskcoordinator/internal/session"
	"taskcoordinator/internal/value"
)

// ErrNotFound is wrapped by the error for a variable, connection or XCom that does not exist.
var ErrNotFound = errors.New("not found")

// A Connection is an Airflow connection. Parts that it lacks are zero.
type Connection struct {
	ID       string
	Type     string
	Host     string
	Schema   string
	Login    string
	Password string
	Port     int
	Extra    map[string]any
}

// GetVariable returns the text of an Airflow variable.
func GetVariable(ctx context.Context, key string) (string, error) {
	reply, err := lookUp(ctx, &protocol.Request{Kind: &protocol.Request_GetVariable{GetVariable: key}})
	if err != nil {
		return "", fmt.Errorf("variable %q: %w", key, err)
	}
	return reply.GetVariable(), nil
}

// GetConnection returns an Airflow connection.
func GetConnection(ctx context.Context, id string) (Connection, error) {
	reply, err := lookUp(ctx, &protocol.Request{Kind: &protocol.Request_GetConnection{GetConnection: id}})
	found := reply.GetConnection()
	connection := Connection{
		ID:       found.GetConnId(),
		Type:     found.GetConnType(),
		Host:     found.GetHost(),
		Schema:   found.GetSchema(),
		Login:    found.GetLogin(),
		Password: found.GetPassword(),
		Port:     int(found.GetPort()),
	}
	if err == nil {
		err = parseObject(found.GetExtra(), &connection.Extra)
	}
	if err != nil {
		return Connection{}, fmt.Errorf("connection %q: %w", id, err)
	}
	return connection, nil
}

// GetXCom returns an XCom of a task in the same run, decoded as strictly as an argument.
// A task's result has the key "return_value". For a mapped task, T is a slice of every instance's value.
func GetXCom[T any](ctx context.Context, taskID, key string) (T, error) {
	return getXCom[T](ctx, &protocol.GetXCom{TaskId: taskID, Key: key})
}

// GetMappedXCom is [GetXCom] for one instance of a mapped task.
func GetMappedXCom[T any](ctx context.Context, taskID, key string, mapIndex int) (T, error) {
	if int(int32(mapIndex)) != mapIndex {
		return *new(T), fmt.Errorf("instance %d of task %q: %w", mapIndex, taskID, ErrNotFound)
	}
	return getXCom[T](ctx, &protocol.GetXCom{TaskId: taskID, Key: key, MapIndex: new(int32(mapIndex))})
}

func getXCom[T any](ctx context.Context, wanted *protocol.GetXCom) (result T, err error) {
	reply, err := lookUp(ctx, &protocol.Request{Kind: &protocol.Request_GetXcom{GetXcom: wanted}})
	if err == nil {
		result, err = value.Decode[T](reply.GetValue())
	}
	if err != nil {
		return result, fmt.Errorf("XCom %q of task %q: %w", wanted.Key, wanted.TaskId, err)
	}
	return result, nil
}

// SetXCom writes an XCom of the running task.
func SetXCom(ctx context.Context, key string, v any) error {
	s, err := session.Of(ctx)
	if err != nil {
		return err
	}
	text, err := encode(s, v)
	if err = NoRetry(err); err == nil {
		_, err = s.Ask(ctx, &protocol.Request{Kind: &protocol.Request_SetXcom{SetXcom: &protocol.SetXCom{Key: key, Value: text}}})
	}
	if err != nil {
		return fmt.Errorf("XCom %q: %w", key, err)
	}
	return nil
}

// MaskSecret hides a text in all later logs and errors.
func MaskSecret(ctx context.Context, secret string) error {
	s, err := session.Of(ctx)
	if err == nil {
		_, err = s.Ask(ctx, &protocol.Request{Kind: &protocol.Request_MaskSecret{MaskSecret: secret}})
	}
	return err
}

func lookUp(ctx context.Context, request *protocol.Request) (*protocol.Reply, error) {
	s, err := session.Of(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := s.Ask(ctx, request)
	if err == nil && reply.Kind == nil {
		return nil, ErrNotFound
	}
	s.Files.NoteGiven(reply.GetValue())
	return reply, err
}
