package dev.taskcoordinator.sdk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.taskcoordinator.protocol.v1.DescribeResponse;
import dev.taskcoordinator.protocol.v1.Handler;
import dev.taskcoordinator.protocol.v1.LoadError;
import dev.taskcoordinator.protocol.v1.Location;
import dev.taskcoordinator.protocol.v1.Parameter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import shop.Till;

class RegistryTest {
  static class Named {
    @TaskHandler(dagId = "a")
    @TaskHandler(dagId = "b", taskId = "other")
    static void loadRows(
        int rowLimit,
        TaskContext context,
        @JsonProperty("class") String kind,
        @Default("3") int top,
        Optional<String> region) {}
  }

  static class Faulty {
    @TaskHandler(dagId = "a")
    static void good() {}

    @TaskHandler(dagId = "a")
    void needsInstance() {}

    @TaskHandler(dagId = "a")
    static void badDefault(@Default("eu") String region) {}

    @TaskHandler(dagId = "a")
    static void clash(int rowLimit, int row_limit) {}

    @TaskHandler(dagId = "a")
    static Future<String> later() {
      return null;
    }

    @TaskHandler(taskId = "b")
    static void noDag() {}

    @TaskHandler(dagId = "a", name = "b")
    static void both() {}
  }

  static class Broken {
    static final int PORT = Integer.parseInt("eighty");

    @TaskHandler(dagId = "a")
    static void never() {}
  }

  static class Empty {}

  static class Shared {
    /**
     * Sends {@code mail}.
     *
     * <p>To anyone.
     */
    @TaskHandler
    @TaskHandler(name = "post")
    static void sendMail() {}

    @TaskHandler
    static void undocumented() {}
  }

  @Test
  void namesAreInSnakeCaseUnlessGiven() {
    DescribeResponse description = describe(Named.class);

    assertThat(description.getHandlersList())
        .extracting(Handler::getDagId, Handler::getTaskId)
        .containsExactly(tuple("a", "load_rows"), tuple("b", "other"));
    assertThat(description.getHandlers(0).getParametersList())
        .extracting(
            Parameter::getName, Parameter::getRequired, it -> it.getDefaultValue().toStringUtf8())
        .containsExactly(
            tuple("row_limit", true, ""),
            tuple("class", true, ""),
            tuple("top", false, "3"),
            tuple("region", false, "null"));
  }

  @Test
  void aHandlerWithoutADagIsNamedAndHasItsOwnJavadoc() {
    String javadoc = "Sends {@code mail}.\n\n<p>To anyone.";

    assertThat(describe(Shared.class).getHandlersList())
        .extracting(Handler::getHandlerName, Handler::getTaskId, Handler::getDocumentation)
        .containsExactly(
            tuple("send_mail", "", javadoc),
            tuple("post", "", javadoc),
            tuple("undocumented", "", ""));
  }

  @Test
  void eachBadHandlerIsOneLoadErrorAndTheRestLoad() {
    DescribeResponse description = describe(Faulty.class);

    assertThat(description.getHandlersList())
        .extracting(Handler::getTaskId)
        .containsExactly("good");
    assertThat(description.getLoadErrorsList())
        .extracting(LoadError::getMessage)
        .satisfiesExactly(
            message -> assertThat(message).contains("needsInstance", "not static"),
            message -> assertThat(message).contains("`region`", "@Default", "not JSON"),
            message -> assertThat(message).contains("two parameters are named `row_limit`"),
            message -> assertThat(message).contains("its result", "Future"),
            message -> assertThat(message).contains("dagId is empty"),
            message -> assertThat(message).contains("either a name"));
  }

  @Test
  void aClassThatFailsToInitializeOrHasNoHandlersIsALoadError() throws Exception {
    DescribeResponse description = describe(Broken.class, new Empty(), Named.class);

    assertThat(description.getHandlersCount()).isEqualTo(2);
    assertThat(description.getLoadErrors(0).getMessage()).contains("eighty");
    assertThat(description.getLoadErrors(1).getMessage()).contains("no @TaskHandler");
    assertThat(lineAt(description.getLoadErrors(0).getLocation())).contains("class Broken");
  }

  @Test
  void aHandlerIsLocatedAtItsDeclaration() throws Exception {
    Location location = describe(new Till()).getHandlers(0).getLocation();

    assertThat(location.getFile()).isEqualTo("src/test/java/shop/Till.java");
    assertThat(lineAt(location)).isEqualTo("  long total(");
  }

  private static String lineAt(Location location) throws Exception {
    return Files.readAllLines(Path.of(location.getFile())).get(location.getLine() - 1);
  }

  private static DescribeResponse describe(Object... owners) {
    DescribeResponse.Builder description = DescribeResponse.newBuilder();
    new Registry(List.of(owners)).describe(description);
    return description.build();
  }
}
