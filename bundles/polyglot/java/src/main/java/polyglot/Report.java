package polyglot;

import dev.taskcoordinator.sdk.Host;
import dev.taskcoordinator.sdk.TaskContext;
import dev.taskcoordinator.sdk.TaskHandler;
import java.util.List;
import java.util.Locale;

/** The last step of the Dag: the day's busiest stations as a Markdown table. */
public final class Report {
  record Leader(String station, int trips, double share, long longestTripId) {}

  record Ranking(int totalTrips, List<Leader> leaders) {}

  @TaskHandler(dagId = "polyglot")
  String report(TaskContext context, Ranking ranking, String title) {
    String heading = context.ds().map(day -> title + ", " + day).orElse(title);
    StringBuilder page = new StringBuilder("# " + escape(heading) + "\n\n");
    page.append("| Station | Trips | Share | Longest trip |\n|---|--:|--:|--:|\n");
    ranking.leaders().forEach(leader -> page.append(row(leader)));
    page.append("\nTrips at all stations: ").append(ranking.totalTrips());
    String report = page.toString();
    context.log(report);
    return report;
  }

  private static String row(Leader leader) {
    return String.format(
        Locale.ROOT,
        "| %s | %d | %.1f%% | %d |\n",
        escape(leader.station()),
        leader.trips(),
        100 * leader.share(),
        leader.longestTripId());
  }

  /** Keeps a name from being read as Markdown or HTML, or from breaking its row. */
  private static String escape(String text) {
    return text.replaceAll("[\\\\`*_\\[\\]<>|&~#]", "\\\\$0").replaceAll("\\R", " ");
  }

  public static void main(String[] args) {
    Host.serve(new Report());
  }
}
