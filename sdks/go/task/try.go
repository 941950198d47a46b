package task

import (
	"context"
	"errors"
	"fmt"
	"time"

	"taskcoordinator/internal/protocol"
	"taskcoordinator/internal/session"
	"taskcoordinator/internal/value"
)

// A Try is one attempt at one task of one run.
type Try struct {
	DagID  string
	TaskID string
	RunID  string
	// MapIndex is the instance of a mapped task, or -1.
	MapIndex int
	// Number is counted from 1.
	Number int
	// Retries is how many more tries than the first the task is allowed.
	Retries int
	// The times are zero if the run has none.
	LogicalDate       time.Time
	DataIntervalStart time.Time
	DataIntervalEnd   time.Time
	// Params holds the Dag's and the task's params, overridden by Conf.
	Params map[string]any
	// Conf is what the run was started with.
	Conf map[string]any
	// Traceparent is the W3C trace context of the task's span, or empty if it is not traced.
	Traceparent string
}

// DS returns the logical date as YYYY-MM-DD, or "" if the run has none.
func (t Try) DS() string {
	if t.LogicalDate.IsZero() {
		return ""
	}
	return t.LogicalDate.Format(time.DateOnly)
}

// CurrentTry returns the try that a handler's context belongs to.
// For any other context, it returns the zero Try.
func CurrentTry(ctx context.Context) Try {
	if s, err := session.Of(ctx); err == nil {
		return s.Try.(Try)
	}
	return Try{}
}

func parseTry(facts *protocol.Context) (Try, error) {
	try := Try{
		DagID:       facts.GetDagId(),
		TaskID:      facts.GetTaskId(),
		RunID:       facts.GetRunId(),
		MapIndex:    int(facts.GetMapIndex()),
		Number:      int(facts.GetTryNumber()),
		Retries:     int(facts.GetRetries()),
		Traceparent: facts.GetTraceparent(),
	}
	err := errors.Join(
		parseTime(facts.GetLogicalDate(), &try.LogicalDate),
		parseTime(facts.GetDataIntervalStart(), &try.DataIntervalStart),
		parseTime(facts.GetDataIntervalEnd(), &try.DataIntervalEnd),
		parseObject(facts.GetParams(), &try.Params),
		parseObject(facts.GetConf(), &try.Conf),
	)
	if err != nil {
		return try, fmt.Errorf("the try's context: %w", err)
	}
	return try, nil
}

func parseTime(text string, target *time.Time) (err error) {
	if text != "" {
		*target, err = time.Parse(time.RFC3339, text)
	}
	return err
}

func parseObject(text []byte, target *map[string]any) (err error) {
	*target = map[string]any{}
	if len(text) > 0 {
		*target, err = value.Decode[map[string]any](text)
	}
	return err
}
