import { serve, taskHandler } from "@task-coordinator/handler-sdk";
import { z } from "zod";

// Only the fields that ranking needs: a record ignores the others.
const StationStats = z.object({
  station: z.string(),
  trips: z.int(),
  longest_trip_id: z.int64(),
});

const Leader = StationStats.extend({ share: z.number().min(0).max(1) });
const Ranking = z.object({ total_trips: z.int(), leaders: z.array(Leader) });

taskHandler(
  {
    dagId: "polyglot",
    taskId: "rank",
    args: { stations: z.array(StationStats), top: z.int().nonnegative().default(3) },
    returns: Ranking,
  },
  ({ stations, top }, context) => {
    const total = stations.reduce((sum, { trips }) => sum + trips, 0);
    const leaders = stations
      .toSorted((a, b) => b.trips - a.trips || (a.station < b.station ? -1 : 1))
      .slice(0, top)
      .map((stats) => ({ ...stats, share: total === 0 ? 0 : stats.trips / total }));
    context.log(`Ranked ${stations.length} stations with ${total} trips`);
    return { total_trips: total, leaders };
  },
);

serve();
