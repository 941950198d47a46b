package main

import (
	"context"
	"encoding/json"
	"slices"
)

type (
	settings struct {
		Retries int64  `json:"retryCount"`
		Limit   *int64 `json:"limit,omitempty"`
	}
	half struct {
		Share    percent `json:"share"`
		Fraction float64 `json:"fraction"`
	}
	gauge struct {
		Level oneWayPercent `json:"level"`
	}
	percent       float64
	oneWayPercent float64
)

func (p percent) MarshalJSON() ([]byte, error) {
	return json.Marshal(float64(p) * 100)
}

func (p *percent) UnmarshalJSON(text []byte) error {
	err := json.Unmarshal(text, (*float64)(p))
	*p /= 100
	return err
}

func (p oneWayPercent) MarshalJSON() ([]byte, error) {
	return percent(p).MarshalJSON()
}

func echoCounts(_ context.Context, args struct {
	Counts map[int64]int64 `json:"counts"`
}) (map[int64]int64, error) {
	return args.Counts, nil
}

func reverseBytes(_ context.Context, args struct {
	Data []byte `json:"data"`
}) ([]byte, error) {
	slices.Reverse(args.Data)
	return args.Data, nil
}

func echoSettings(_ context.Context, args struct {
	Settings settings `json:"settings"`
}) (settings, error) {
	return args.Settings, nil
}

func halve(_ context.Context, args struct {
	Share percent `json:"share"`
}) (half, error) {
	return half{args.Share / 2, float64(args.Share / 2)}, nil
}

func echoGauge(_ context.Context, args struct {
	Gauge gauge `json:"gauge"`
}) (gauge, error) {
	return args.Gauge, nil
}
