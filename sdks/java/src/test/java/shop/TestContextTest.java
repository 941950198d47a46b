package shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.taskcoordinator.sdk.Connection;
import dev.taskcoordinator.sdk.MediaType;
import dev.taskcoordinator.sdk.NonRetryableException;
import dev.taskcoordinator.sdk.TaskFile;
import dev.taskcoordinator.sdk.TestContext;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Outside the SDK's package, as a user's test is. */
class TestContextTest {
  record Export(List<@MediaType("text/csv") TaskFile> parts) {
    Export(List<TaskFile> parts) {
      this.parts = List.copyOf(parts);
    }
  }

  @Test
  void theTryHasDefaultsAndConfOverridesParams() {
    Instant date = Instant.parse("2024-03-01T12:00:00Z");
    TestContext context =
        TestContext.builder()
            .logicalDate(date)
            .param("top", 1)
            .param("region", "us")
            .conf("region", "eu")
            .build();

    assertThat(List.of(context.dagId(), context.mapIndex(), context.tryNumber()))
        .isEqualTo(List.of("test", -1, 1));
    assertThat(context.dataIntervalEnd()).contains(date);
    assertThat(context.params()).isEqualTo(Map.of("top", 1, "region", "eu"));
  }

  @Test
  void requestsAreAnsweredUntilTheTryIsCancelled() throws Exception {
    Connection warehouse =
        new Connection("warehouse", null, "db", null, null, null, 5432, Map.of("ssl", true));
    TestContext context =
        TestContext.builder()
            .variable("region", "eu")
            .variable("limits", List.of(1))
            .connection(warehouse)
            .xcom("count", "return_value", List.of(4, 5))
            .build();

    assertThat(context.variable("region")).contains("eu");
    assertThat(context.variable("limits")).contains("[1]");
    assertThat(context.variable("absent")).isEmpty();
    assertThat(context.connection("warehouse")).contains(warehouse);
    assertThat(context.xcom("count", "return_value", 1, int.class)).contains(5);
    assertThat(context.xcom("count", "return_value", 2, int.class)).isEmpty();
    context.cancel();
    assertThrows(InterruptedException.class, () -> context.variable("region"));
  }

  @Test
  void whatTheHandlerWritesIsCheckedAndKept() throws Exception {
    Path file;
    try (TestContext context =
        TestContext.builder()
            .xcom(
                "draw",
                "export",
                Map.of("parts", List.of(new TaskFile(Path.of("/a"), "image/png"))))
            .build()) {
      context.log("exporting");
      context.setXcom("rows", 12);
      assertThrows(NonRetryableException.class, () -> context.setXcom("bad", Double.NaN));
      assertThat(context.logs()).containsExactly("exporting");
      assertThat(context.written()).isEqualTo(Map.of("rows", 12));

      file = Files.writeString(context.fileFolder().resolve("rows.csv"), "a");
      context.setXcom("export", new Export(List.of(new TaskFile(file))));
      assertThat(context.xcom("test", "export", Export.class))
          .contains(new Export(List.of(new TaskFile(file, "text/csv"))));
      assertThat(
              assertThrows(
                  NonRetryableException.class, () -> context.xcom("draw", "export", Export.class)))
          .hasMessageContaining("`parts[0]`: expected a file of type text/csv, got image/png");
    }
    assertThat(file).doesNotExist();
  }
}
