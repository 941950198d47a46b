// Command polyglot hosts the Go step of the bike-share report.
package main

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"

	"taskcoordinator/task"
)

type Trip struct {
	ID      int64  `json:"trip_id"`
	Station string `json:"station"`
	Seconds int    `json:"seconds"`
	Member  bool   `json:"member"`
}

type StationStats struct {
	Station       string  `json:"station"`
	Trips         int     `json:"trips"`
	MemberTrips   int     `json:"member_trips"`
	MedianSeconds float64 `json:"median_seconds"`
	LongestTripID int64   `json:"longest_trip_id"`
}

type summariseArgs struct {
	Trips      []Trip `json:"trips"`
	MinSeconds int    `json:"min_seconds"`
}

func summarise(_ context.Context, args summariseArgs) ([]StationStats, error) {
	byStation := map[string][]Trip{}
	for _, trip := range args.Trips {
		if trip.Seconds >= args.MinSeconds {
			byStation[trip.Station] = append(byStation[trip.Station], trip)
		}
	}
	var stations []StationStats
	for _, name := range slices.Sorted(maps.Keys(byStation)) {
		stations = append(stations, statsOf(byStation[name]))
	}
	slog.Info("summarised", "trips", len(args.Trips), "stations", len(stations))
	return stations, nil
}

func statsOf(trips []Trip) StationStats {
	slices.SortStableFunc(trips, func(a, b Trip) int { return cmp.Compare(b.Seconds, a.Seconds) })
	longest, count := trips[0], len(trips)
	stats := StationStats{
		Station:       longest.Station,
		Trips:         count,
		MedianSeconds: float64(trips[(count-1)/2].Seconds+trips[count/2].Seconds) / 2,
		LongestTripID: longest.ID,
	}
	for _, trip := range trips {
		if trip.Member {
			stats.MemberTrips++
		}
	}
	return stats
}

func main() {
	task.Serve(task.Handle("polyglot", "summarise", summarise))
}
