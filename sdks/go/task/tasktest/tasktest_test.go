package tasktest_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"taskcoordinator/task"
	"taskcoordinator/task/tasktest"
)

func expect(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheTryHasDefaultsAndConfOverridesParams(t *testing.T) {
	date := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	ctx, _ := tasktest.Context(t, tasktest.Options{
		LogicalDate: date, Params: map[string]any{"top": 1, "region": "us"}, Conf: map[string]any{"region": "eu"},
	})
	expect(t, task.CurrentTry(ctx), task.Try{
		DagID: "test", TaskID: "test", RunID: "test", MapIndex: -1, Number: 1,
		LogicalDate: date, DataIntervalStart: date, DataIntervalEnd: date,
		Params: map[string]any{"top": int64(1), "region": "eu"}, Conf: map[string]any{"region": "eu"},
	})
	ctx, _ = tasktest.Context(t, tasktest.Options{MapIndex: new(0)})
	expect(t, task.CurrentTry(ctx).MapIndex, 0)
}

func TestRequestsAreAnsweredFromTheOptions(t *testing.T) {
	warehouse := task.Connection{ID: "warehouse", Host: "db", Port: 5432, Extra: map[string]any{"ssl": true}}
	ctx, _ := tasktest.Context(t, tasktest.Options{
		Variables:   map[string]any{"region": "eu", "limits": []int{1}},
		Connections: []task.Connection{warehouse},
		XComs:       map[string]map[string]any{"count": {"return_value": []int{4, 5}}},
	})
	expect(t, must(task.GetVariable(ctx, "region")), "eu")
	expect(t, must(task.GetVariable(ctx, "limits")), "[1]")
	expect(t, must(task.GetConnection(ctx, "warehouse")), warehouse)
	expect(t, must(task.GetXCom[[]int](ctx, "count", "return_value")), []int{4, 5})
	expect(t, must(task.GetMappedXCom[int](ctx, "count", "return_value", 1)), 5)
	expect(t, task.MaskSecret(ctx, "secret"), nil)

	_, variable := task.GetVariable(ctx, "absent")
	_, connection := task.GetConnection(ctx, "absent")
	_, instance := task.GetMappedXCom[int](ctx, "count", "return_value", 2)
	for _, err := range []error{variable, connection, instance} {
		expect(t, errors.Is(err, task.ErrNotFound), true)
	}
}

func TestWrittenXComsAreCheckedAndKept(t *testing.T) {
	ctx, written := tasktest.Context(t, tasktest.Options{})
	report := task.File{Path: filepath.Join(must(task.FileFolder(ctx)), "report"), MediaType: "text/plain"}
	expect(t, os.WriteFile(report.Path, nil, 0o600), nil)
	expect(t, task.SetXCom(ctx, "rows", 12), nil)
	expect(t, written, map[string]any{"rows": int64(12)})
	expect(t, task.SetXCom(ctx, "report", report), nil)
	expect(t, must(task.GetXCom[task.File](ctx, "test", "report")), report)
	expect(t, errors.Is(task.SetXCom(ctx, "bad", func() {}), task.ErrNoRetry), true)
	expect(t, errors.Is(fmt.Errorf("wrapped: %w", task.Skip("Sunday")), task.ErrSkipped), true)
}
