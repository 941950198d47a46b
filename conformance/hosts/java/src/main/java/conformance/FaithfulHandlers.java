package conformance;

import static conformance.Handlers.DAG;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonGetter;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonValue;
import dev.taskcoordinator.sdk.TaskHandler;
import java.util.Map;
import java.util.Optional;

/** The handlers whose types have a form of their own. */
final class FaithfulHandlers {
  record Settings(@JsonProperty("retryCount") long retries, Optional<Long> limit) {}

  record Percent(double fraction) {
    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    static Percent read(double sent) {
      return new Percent(sent / 100);
    }

    @JsonValue
    double write() {
      return fraction * 100;
    }
  }

  record Half(Percent share, double fraction) {}

  static final class Gauge {
    @JsonProperty private double level;

    @JsonGetter("level")
    double percent() {
      return level * 100;
    }
  }

  @TaskHandler(dagId = DAG)
  Map<Long, Long> echoCounts(Map<Long, Long> counts) {
    return counts;
  }

  @TaskHandler(dagId = DAG)
  byte[] reverseBytes(byte[] data) {
    byte[] reversed = new byte[data.length];
    for (int i = 0; i < data.length; i++) {
      reversed[i] = data[data.length - 1 - i];
    }
    return reversed;
  }

  @TaskHandler(dagId = DAG)
  Settings echoSettings(Settings settings) {
    return settings;
  }

  @TaskHandler(dagId = DAG)
  Half halve(Percent share) {
    return new Half(new Percent(share.fraction() / 2), share.fraction() / 2);
  }

  @TaskHandler(dagId = DAG)
  Gauge echoGauge(Gauge gauge) {
    return gauge;
  }
}
