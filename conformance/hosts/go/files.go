package main

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"taskcoordinator/task"
)

type (
	csv     struct{}
	csvFile = task.FileOf[csv]
	export  struct {
		Parts []csvFile `json:"parts"`
	}
)

func (csv) MediaType() string {
	return "text/csv"
}

func writeFile(ctx context.Context, args struct {
	Name string `json:"name"`
	Text string `json:"text"`
}) (csvFile, error) {
	folder, err := task.FileFolder(ctx)
	if err != nil {
		return csvFile{}, err
	}
	file := csvFile{Path: filepath.Join(folder, args.Name)}
	return file, os.WriteFile(file.Path, []byte(args.Text), 0o666)
}

func readFile(_ context.Context, args struct {
	File csvFile `json:"file"`
}) (string, error) {
	text, err := os.ReadFile(args.File.Path)
	return string(text), err
}

func echoExport(_ context.Context, args struct {
	Export export `json:"export"`
}) (export, error) {
	return args.Export, nil
}

func exportPaths(_ context.Context, args struct {
	Paths []string `json:"paths"`
}) (export, error) {
	var result export
	for _, path := range args.Paths {
		result.Parts = append(result.Parts, csvFile{Path: path})
	}
	return result, nil
}

func publishFile(ctx context.Context, args struct {
	Path string `json:"path"`
}) error {
	return task.SetXCom(ctx, "file", task.File{Path: args.Path})
}

type sale struct {
	Paid     bool          `column:"paid"`
	ItemID   int64         `column:"item_id"`
	Weight   *float64      `column:"weight"`
	Price    string        `column:"price,decimal"`
	Shop     string        `column:"Shop name"`
	Scan     []byte        `column:"scan"`
	Day      time.Time     `column:"day,date"`
	At       time.Time     `column:"at"`
	Opens    time.Time     `column:"opens,time"`
	Took     time.Duration `column:"took"`
	Tags     []string      `column:"tags"`
	Customer struct{}      `column:"customer"`
	Other    *any          `column:"other"`
}

func echoTable(_ context.Context, args struct {
	Sales task.TableOf[sale] `json:"sales"`
}) (task.TableOf[sale], error) {
	return args.Sales, nil
}
