// Package session holds what a handler's context carries: from a coordinator, or from a unit test.
package session

import (
	"context"
	"errors"

	"taskcoordinator/internal/protocol"
)

// A Session is one try, as its handler sees it. Any goroutine may use it.
type Session struct {
	// Try is a task.Try, whose package imports this one.
	Try           any
	MaxValueBytes uint64
	Files         *Files
	Ask           func(context.Context, *protocol.Request) (*protocol.Reply, error)
}

type key struct{}

// Attach returns a context that carries the session.
func (s *Session) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, key{}, s)
}

// Of returns the session that a context carries.
func Of(ctx context.Context) (*Session, error) {
	if s, ok := ctx.Value(key{}).(*Session); ok {
		return s, nil
	}
	return nil, errors.New("this context comes from neither a running handler nor tasktest.Context")
}
