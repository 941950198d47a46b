package dev.taskcoordinator.sdk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.fasterxml.jackson.annotation.JsonAlias;
import com.fasterxml.jackson.annotation.JsonFormat;
import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonValue;
import com.google.protobuf.ByteString;
import java.time.LocalDate;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** Classes that decide for themselves how they cross. */
class CustomClassTest {
  record Ticket(String title, @JsonProperty(access = JsonProperty.Access.READ_ONLY) String id) {}

  record Login(
      String user, @JsonProperty(access = JsonProperty.Access.WRITE_ONLY) String password) {}

  @JsonIgnoreProperties("cache")
  record Cached(int size, String cache) {}

  @JsonInclude(JsonInclude.Include.NON_NULL)
  record Decorated(
      @JsonAlias("n") int count,
      @JsonIgnore String scratch,
      String note,
      @JsonFormat(pattern = "dd/MM/yyyy") LocalDate day,
      Set<String> tags,
      Level level) {}

  enum Level {
    LOW,
    HIGH;

    @JsonValue
    int number() {
      return ordinal() * 10;
    }
  }

  record Done() {}

  record Key(String text) {}

  static class Policy {
    private int retries;

    @JsonProperty("retryCount")
    int count() {
      return retries;
    }

    @JsonProperty("retry_count")
    void count(int value) {
      retries = value;
    }
  }

  static class Summary {
    private final int total;

    Summary() {
      this(0);
    }

    Summary(int total) {
      this.total = total;
    }

    public int getSum() {
      return total;
    }
  }

  /** Jackson cannot make one, so nothing can misread it. */
  static class Report {
    private final int total;

    Report(int first, int second) {
      total = first + second;
    }

    public int getSum() {
      return total;
    }
  }

  static class Hidden {
    int size;
  }

  static class Named {
    public String name = "";
  }

  interface Figure {}

  record Circle(int radius) implements Figure {}

  interface Types {
    List<Ticket> tickets();

    Login login();

    Cached cached();

    Decorated decorated();

    Map<Key, Integer> byKey();

    Policy policy();

    Summary summary();

    Report report();

    Hidden hidden();

    Named named();

    Figure figure();

    Done done();

    Object any();
  }

  @Test
  void aValueThatWouldArriveChangedIsRefusedWithItsPlace() {
    Policy policy = new Policy();
    policy.count(5);

    assertThat(refusal("policy", policy)).startsWith("it at `retryCount`: a handler that takes");
    assertThat(refusal("tickets", List.of(new Ticket("a", "7")))).startsWith("it at `[0].id`: ");
    assertThat(refusal("summary", new Summary(3))).startsWith("it at `sum`: ");
    assertThat(refusal("byKey", Map.of(new Key("a"), 1))).contains("another value");
    assertThat(refusal("hidden", new Hidden()))
        .contains("Hidden", "no properties")
        .doesNotContain("FAIL_ON");
    assertThat(refusal("any", Map.of(1, "a", "1", "b"))).contains("Duplicate", "1");
  }

  @Test
  void whatAClassAsksForIsAllowed() throws Exception {
    Set<String> tags = new LinkedHashSet<>(List.of("b", "a"));
    Decorated decorated = new Decorated(1, "x", null, LocalDate.of(2024, 3, 1), tags, Level.HIGH);

    assertThat(takenAndSent("decorated", decorated))
        .isEqualTo("{\"count\":1,\"day\":\"01/03/2024\",\"tags\":[\"b\",\"a\"],\"level\":10}");
    assertThat(takenAndSent("login", new Login("a", "b"))).isEqualTo("{\"user\":\"a\"}");
    assertThat(takenAndSent("cached", new Cached(1, "b"))).isEqualTo("{\"size\":1}");
    assertThat(takenAndSent("done", new Done())).isEqualTo("{}");
    assertThat(sent("report", new Report(1, 2))).isEqualTo("{\"sum\":3}");
    assertThat(sent("figure", new Circle(2))).isEqualTo("{\"radius\":2}");
  }

  @Test
  void aNumberIsNotTextEvenWhereTheSchemaIsOpen() throws Exception {
    Codec codec = codec("named", Schemas.ACCEPTED);

    ValueException error =
        assertThrows(
            ValueException.class,
            () -> codec.decode(ByteString.copyFromUtf8("{\"name\":12}"), null));

    assertThat(error.about("it")).startsWith("it at `name`: ");
  }

  private static String refusal(String type, Object value) {
    return assertThrows(ValueException.class, () -> sent(type, value)).about("it");
  }

  private static String takenAndSent(String type, Object value) throws Exception {
    Codec taken = codec(type, Schemas.ACCEPTED);
    String json = sent(type, value);
    taken.decode(ByteString.copyFromUtf8(json), null);
    return json;
  }

  private static String sent(String type, Object value) throws Exception {
    return codec(type, Schemas.SENT).encode(value, 0, null).toStringUtf8();
  }

  private static Codec codec(String type, Schemas schemas) throws Exception {
    return Codec.of(Types.class.getMethod(type).getAnnotatedReturnType(), schemas);
  }
}
