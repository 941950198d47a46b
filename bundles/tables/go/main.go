// Command tables hosts the Go step of the Dag, which reads one Arrow file and writes another.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"taskcoordinator/task"
)

// A reading lists the columns that this step needs. The table may have more.
type reading struct {
	Meter     string `column:"meter"`
	WattHours *int64 `column:"watt_hours"`
}

type total struct {
	Meter     string `column:"meter"`
	WattHours int64  `column:"watt_hours"`
}

type totalArgs struct {
	Readings task.TableOf[reading] `json:"readings"`
}

// totalByMeter adds up each meter's readings.
func totalByMeter(ctx context.Context, args totalArgs) (result task.TableOf[total], err error) {
	totals, err := readTotals(args.Readings.Path)
	if err != nil {
		return result, err
	}
	folder, err := task.FileFolder(ctx)
	if err != nil {
		return result, err
	}
	result.Path = filepath.Join(folder, "totals.arrow")
	return result, writeTotals(result.Path, totals)
}

func readTotals(path string) (map[string]int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader, err := ipc.NewFileReader(file)
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	totals := map[string]int64{}
	for index := range reader.NumRecords() {
		batch, err := reader.RecordBatch(index)
		if err != nil {
			return nil, err
		}
		if err := addBatch(totals, batch); err != nil {
			return nil, task.NoRetry(err)
		}
	}
	return totals, nil
}

func addBatch(totals map[string]int64, batch arrow.RecordBatch) error {
	// Arrow has several kinds of text column, and pandas' choice depends on its version.
	meters, err := column[array.StringLike](batch, "meter")
	if err != nil {
		return err
	}
	wattHours, err := column[*array.Int64](batch, "watt_hours")
	if err != nil {
		return err
	}
	for row := range meters.Len() {
		if wattHours.IsValid(row) {
			totals[meters.Value(row)] += wattHours.Value(row)
		}
	}
	slog.Info("added a batch", "rows", batch.NumRows(), "missing", wattHours.NullN())
	return nil
}

// column finds a column by its name. The coordinator has checked that it is there, but not the width of its type.
func column[T arrow.Array](batch arrow.RecordBatch, name string) (T, error) {
	for _, index := range batch.Schema().FieldIndices(name) {
		if found, ok := batch.Column(index).(T); ok {
			return found, nil
		}
	}
	return *new(T), fmt.Errorf("the table has no column %q of the right type: %v", name, batch.Schema())
}

func writeTotals(path string, totals map[string]int64) error {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "meter", Type: arrow.BinaryTypes.String},
		{Name: "watt_hours", Type: arrow.PrimitiveTypes.Int64},
	}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	for _, meter := range slices.Sorted(maps.Keys(totals)) {
		builder.Field(0).(*array.StringBuilder).Append(meter)
		builder.Field(1).(*array.Int64Builder).Append(totals[meter])
	}
	batch := builder.NewRecordBatch()
	defer batch.Release()

	file, err := os.Create(path)
	if err != nil {
		return err
	}
	writer, err := ipc.NewFileWriter(file, ipc.WithSchema(schema))
	if err != nil {
		return errors.Join(err, file.Close())
	}
	return errors.Join(writer.Write(batch), writer.Close(), file.Close())
}

func main() {
	task.Serve(task.Handle("tables", "total_by_meter", totalByMeter))
}
