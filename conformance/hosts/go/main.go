// Command conformance is the Go host for the conformance suite.
package main

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"taskcoordinator/task"
)

const dag = "conformance"

func main() {
	task.Serve(
		task.HandleVoid(dag, "noop", noop),
		task.Handle(dag, "scalars", echoScalars),
		task.Handle(dag, "echo_list", echoList),
		task.Handle(dag, "echo_order", echoOrder),
		task.Handle(dag, "echo_tree", echoTree),
		task.Handle(dag, "echo_any", echoAny),
		task.Handle(dag, "echo_optional", echoOptional),
		task.Handle(dag, "repeat", repeat),
		task.Handle(dag, "not_a_number", notANumber),
		task.HandleVoid(dag, "fail", fail),
		task.HandleVoid(dag, "fail_for_good", failForGood),
		task.HandleVoid(dag, "skip", skip),
		task.HandleVoid(dag, "crash", crash),
		task.HandleVoid(dag, "log", logMany),
		task.HandleVoid(dag, "wait", wait),
		task.HandleVoid(dag, "start_child", startChild),
		task.Handle(dag, "get_variables", getVariables),
		task.Handle(dag, "get_connection", getConnection),
		task.Handle(dag, "get_xcom", getXCom),
		task.HandleVoid(dag, "set_xcom", setXCom),
		task.HandleVoid(dag, "mask", mask),
		task.Handle(dag, "context", describeTry),
		task.Handle(dag, "traceparent", traceparent),
		task.Handle(dag, "greet", greetExactly),
		task.HandleNamed("greet", greet),
		task.Handle(dag, "echo_counts", echoCounts),
		task.Handle(dag, "reverse_bytes", reverseBytes),
		task.Handle(dag, "echo_settings", echoSettings),
		task.Handle(dag, "halve", halve),
		task.Handle(dag, "echo_gauge", echoGauge),
		task.Handle(dag, "write_file", writeFile),
		task.Handle(dag, "read_file", readFile),
		task.Handle(dag, "echo_export", echoExport),
		task.Handle(dag, "export_paths", exportPaths),
		task.HandleVoid(dag, "publish_file", publishFile),
		task.Handle(dag, "echo_table", echoTable),
		task.HandleVoid(dag, "twice", noop),
		task.HandleVoid(dag, "twice", noop),
		task.HandleVoid(dag, "refused", refused),
		task.HandleNamedVoid("refused_by_name", refusedByName),
	)
}

type (
	scalars struct {
		Text  string  `json:"text"`
		Count int64   `json:"count"`
		Ratio float64 `json:"ratio"`
		Flag  bool    `json:"flag"`
	}
	order struct {
		ID    int64   `json:"id"`
		Note  *string `json:"note"`
		Items []item  `json:"items"`
	}
	item struct {
		Name  string  `json:"name"`
		Price float64 `json:"price"`
	}
	tree struct {
		Name     string `json:"name"`
		Children []tree `json:"children"`
	}
	repeatArgs struct {
		Text  string `json:"text"`
		Times int    `json:"times"`
	}
	messageArgs struct {
		Message string `json:"message"`
	}
)

func noop(context.Context, struct{}) error {
	return nil
}

func echoScalars(_ context.Context, args scalars) (scalars, error) {
	return args, nil
}

func echoList(_ context.Context, args struct {
	Values []int64 `json:"values"`
}) ([]int64, error) {
	return append([]int64(nil), args.Values...), nil
}

func echoOrder(_ context.Context, args struct {
	Order order `json:"order"`
}) (order, error) {
	return args.Order, nil
}

func echoTree(_ context.Context, args struct {
	Tree tree `json:"tree"`
}) (tree, error) {
	return args.Tree, nil
}

func echoAny(_ context.Context, args struct {
	Value any `json:"value"`
}) (any, error) {
	return args.Value, nil
}

func echoOptional(_ context.Context, args struct {
	Value *string `json:"value" default:"absent"`
}) (*string, error) {
	return args.Value, nil
}

func repeat(_ context.Context, args repeatArgs) (string, error) {
	return strings.Repeat(args.Text, args.Times), nil
}

func notANumber(context.Context, struct{}) (item, error) {
	return item{Name: "tea", Price: math.NaN()}, nil
}

func fail(_ context.Context, args messageArgs) error {
	panic(args.Message)
}

func failForGood(_ context.Context, args messageArgs) error {
	return task.NoRetry(errors.New(args.Message))
}

func skip(_ context.Context, args messageArgs) error {
	return task.Skip(args.Message)
}

func crash(context.Context, struct{}) error {
	os.Exit(3)
	return nil
}

func logMany(_ context.Context, args repeatArgs) error {
	for range args.Times {
		slog.Info(args.Text)
	}
	return nil
}

func wait(ctx context.Context, _ struct{}) error {
	slog.Info("waiting")
	<-ctx.Done()
	return context.Cause(ctx)
}

func startChild(ctx context.Context, _ struct{}) error {
	child := exec.Command("sleep", "600")
	if err := child.Start(); err != nil {
		return err
	}
	err := task.SetXCom(ctx, "pid", child.Process.Pid)
	time.Sleep(time.Hour)
	return err
}

func getVariables(ctx context.Context, args struct {
	Keys []string `json:"keys"`
}) ([]*string, error) {
	values, errs := make([]*string, len(args.Keys)), make([]error, len(args.Keys))
	var group sync.WaitGroup
	for i, key := range args.Keys {
		group.Go(func() { values[i], errs[i] = nilIfMissing(task.GetVariable(ctx, key)) })
	}
	group.Wait()
	return values, errors.Join(errs...)
}

func getConnection(ctx context.Context, args struct {
	ID string `json:"conn_id"`
}) (any, error) {
	c, err := nilIfMissing(task.GetConnection(ctx, args.ID))
	if c == nil {
		return nil, err
	}
	return map[string]any{
		"conn_id":   c.ID,
		"conn_type": nilIfZero(c.Type),
		"host":      nilIfZero(c.Host),
		"schema":    nilIfZero(c.Schema),
		"login":     nilIfZero(c.Login),
		"password":  nilIfZero(c.Password),
		"port":      nilIfZero(c.Port),
		"extra":     c.Extra,
	}, err
}

func getXCom(ctx context.Context, args struct {
	Producer string `json:"producer"`
	Key      string `json:"key"`
	Index    *int   `json:"index"`
}) (any, error) {
	if args.Index == nil {
		return nilIfMissing(task.GetXCom[any](ctx, args.Producer, args.Key))
	}
	return nilIfMissing(task.GetMappedXCom[any](ctx, args.Producer, args.Key, *args.Index))
}

func setXCom(ctx context.Context, args struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
}) error {
	return task.SetXCom(ctx, args.Key, args.Value)
}

func mask(ctx context.Context, args struct {
	Secret string `json:"secret"`
}) error {
	if err := task.MaskSecret(ctx, args.Secret); err != nil {
		return err
	}
	slog.Info(args.Secret)
	return nil
}

func describeTry(ctx context.Context, _ struct{}) (any, error) {
	try := task.CurrentTry(ctx)
	return map[string]any{
		"dag_id":              try.DagID,
		"task_id":             try.TaskID,
		"run_id":              try.RunID,
		"map_index":           try.MapIndex,
		"try_number":          try.Number,
		"retries":             try.Retries,
		"logical_date":        seconds(try.LogicalDate),
		"ds":                  nilIfZero(try.DS()),
		"data_interval_start": seconds(try.DataIntervalStart),
		"data_interval_end":   seconds(try.DataIntervalEnd),
		"params":              try.Params,
		"conf":                try.Conf,
	}, nil
}

func traceparent(ctx context.Context, _ struct{}) (*string, error) {
	return nilIfZero(task.CurrentTry(ctx).Traceparent), nil
}

// Greets someone in any Dag.
func greet(ctx context.Context, args struct {
	Who string `json:"who"`
}) (string, error) {
	try := task.CurrentTry(ctx)
	return try.DagID + "." + try.TaskID + ": " + args.Who, nil
}

func greetExactly(context.Context, struct{}) (string, error) {
	return "exact", nil
}

func refusedByName(context.Context, struct{ Updates chan int }) error {
	return nil
}

func refused(context.Context, struct{ Updates chan int }) error {
	return nil
}

func nilIfMissing[T any](value T, err error) (*T, error) {
	if errors.Is(err, task.ErrNotFound) {
		return nil, nil
	}
	return &value, err
}

func nilIfZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func seconds(instant time.Time) *int64 {
	if instant.IsZero() {
		return nil
	}
	return new(instant.Unix())
}
