package conformance;

import static conformance.Handlers.DAG;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.taskcoordinator.sdk.Columns;
import dev.taskcoordinator.sdk.MediaType;
import dev.taskcoordinator.sdk.TaskContext;
import dev.taskcoordinator.sdk.TaskFile;
import dev.taskcoordinator.sdk.TaskHandler;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The handlers that take and send files. */
final class FileHandlers {
  private static final String CSV = "text/csv";

  record Export(List<@MediaType(CSV) TaskFile> parts) {}

  record Customer(String name) {}

  @SuppressWarnings("ArrayRecordComponent") // It only declares columns, and is never made.
  record Sale(
      boolean paid,
      long itemId,
      @Nullable Double weight,
      BigDecimal price,
      @JsonProperty("Shop name") String shop,
      byte[] scan,
      LocalDate day,
      Instant at,
      LocalTime opens,
      Duration took,
      List<String> tags,
      Customer customer,
      @Nullable Object other) {}

  @TaskHandler(dagId = DAG)
  @MediaType(CSV)
  TaskFile writeFile(TaskContext context, String name, String text) throws IOException {
    return new TaskFile(Files.writeString(context.fileFolder().resolve(name), text));
  }

  @TaskHandler(dagId = DAG)
  String readFile(@MediaType(CSV) TaskFile file) throws IOException {
    return Files.readString(file.path());
  }

  @TaskHandler(dagId = DAG)
  Export echoExport(Export export) {
    return export;
  }

  @TaskHandler(dagId = DAG)
  Export exportPaths(List<String> paths) {
    return new Export(paths.stream().map(Path::of).map(TaskFile::new).toList());
  }

  @TaskHandler(dagId = DAG)
  void publishFile(TaskContext context, String path) throws InterruptedException {
    context.setXcom("file", new TaskFile(Path.of(path)));
  }

  @TaskHandler(dagId = DAG)
  @Columns(Sale.class)
  TaskFile echoTable(@Columns(Sale.class) TaskFile sales) {
    return sales;
  }
}
