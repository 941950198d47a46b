package dev.taskcoordinator.sdk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.annotation.JsonValue;
import com.google.protobuf.ByteString;
import java.io.InputStream;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.PropertyNamingStrategies.LowerCamelCaseStrategy;
import tools.jackson.databind.annotation.JsonNaming;

class CodecTest {
  record Item(String itemName, @JsonProperty("GBP") double price) {}

  record Note(@Nullable String text, Optional<Item> about) {}

  record Link(long value, @Nullable Link next) {}

  record Page<T>(List<T> rows) {}

  record Sku(@JsonValue String code) {}

  @JsonNaming(LowerCamelCaseStrategy.class)
  record Camel(int humpCount) {}

  record Upload(InputStream body) {}

  record Age(int years) {
    Age {
      if (years < 0) {
        throw new IllegalArgumentException("must not be negative");
      }
    }
  }

  enum Size {
    SMALL,
    LARGE;

    @Override
    public String toString() {
      return "a size";
    }
  }

  enum Region {
    @JsonProperty("eu")
    EUROPE,
    ASIA
  }

  @JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "kind")
  @JsonSubTypes({
    @JsonSubTypes.Type(value = Card.class, name = "card"),
    @JsonSubTypes.Type(value = Cash.class, name = "cash")
  })
  sealed interface Payment {}

  record Card(String lastDigits) implements Payment {}

  record Cash(int pence) implements Payment {}

  record Receipt(List<Payment> payments, @Nullable Payment tip) {}

  static class Bean {
    public int legCount;
  }

  /** Each method's result is a type under test. */
  interface Types {
    long id();

    int count();

    byte octet();

    float single();

    double ratio();

    double[] ratios();

    LocalDateTime local();

    Map<Integer, Integer> byYear();

    char letter();

    BigInteger huge();

    BigDecimal money();

    String text();

    byte[] blob();

    UUID uuid();

    Instant instant();

    LocalDate day();

    OffsetDateTime moment();

    Duration duration();

    Size size();

    Region region();

    long[] array();

    Set<String> set();

    List<? extends Item> items();

    Map<String, List<@Nullable Integer>> nested();

    Note note();

    Link link();

    Page<Item> page();

    Sku sku();

    Camel camel();

    Age age();

    Payment payment();

    Receipt receipt();

    Bean bean();

    JsonNode tree();

    Object any();

    List<Upload> uploads();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          id       | -9223372036854775808
          octet    | -128
          single   | 0.1
          ratios   | [0.5,1.0E20]
          text     | ""
          local    | "2024-03-01T12:00:00"
          byYear   | {"2024":1}
          letter   | "é"
          huge     | 18446744073709551617
          money    | 0.10000000000000000000000001
          text     | "東京 🚲"
          blob     | "AAEC"
          uuid     | "123e4567-e89b-12d3-a456-426614174000"
          instant  | "2024-03-01T12:00:00Z"
          day      | "2024-02-29"
          moment   | "2024-03-01T12:00:00+02:00"
          duration | "PT1M30S"
          size     | "SMALL"
          region   | "eu"
          region   | "ASIA"
          array    | [9007199254740993]
          set      | []
          items    | [{"item_name":"tea","GBP":2.5}]
          nested   | {"keptAsIs":[1,null]}
          note     | {"text":null,"about":null}
          link     | {"value":1,"next":{"value":2,"next":null}}
          page     | {"rows":[{"item_name":"tea","GBP":2.5}]}
          sku      | "A-1"
          camel    | {"humpCount":2}
          payment  | {"kind":"card","last_digits":"42"}
          receipt  | {"payments":[{"kind":"cash","pence":5}],"tip":null}
          receipt  | {"payments":[],"tip":{"kind":"cash","pence":5}}
          bean     | {"leg_count":4}
          tree     | {"a":null,"b":[18446744073709551617]}
          any      | [3,3.0,"3",9007199254740993]
          """)
  void valuesCrossUnchanged(String type, String json) throws Exception {
    Object value = decode(type, json);

    assertThat(codec(type, Schemas.SENT).encode(value, 0, null).toStringUtf8()).isEqualTo(json);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          id      | "12"                   | it: string found, integer expected
          id      | 9223372036854775808    | out of range
          id      | 1e3                    | Floating-point
          id      | 1 2                    | not JSON
          count   | 2147483648             | out of range
          octet   | 200                    | 127
          single  | 1e300                  | maximum
          ratio   | 1e999                  | infinities
          any     | {"a":[NaN]}            | it at `a[0]`: NaN
          text    | null                   | null found, string expected
          day     | "2023-02-29"           | 2023-02-29
          size    | "a size"               | SMALL
          nested  | {"a":null}             | it at `a`: null found, array expected
          nested  | {"a":["1"]}            | it at `a[0]`: string found, integer expected
          note    | {"about":null}         | text
          note    | {"text":"","about":{}} | it at `about`: required property
          link    | {"value":1,"next":{"value":true,"next":null}} | it at `next.value`
          page    | {"rows":[1]}           | it at `rows[0]`: integer found, object expected
          receipt | {"payments":[],"tip":{"kind":"cheque"}} | at `tip.kind`: matches none
          ratio   | 9007199254740993       | would be rounded
          ratios  | [1,9007199254740993]   | it at `[1]`: this integer would be rounded
          day     | "2024-03-01T12:00:00"  | 2024-03-01T12:00:00
          day     | ""                     | empty String
          uuid    | ""                     | empty String
          local   | "2024-03-01T12:00:00Z" | unparsed text
          byYear  | {"2024":1,"02024":2}   | 02024
          age     | {"years":-1}           | must not be negative
          payment | {"kind":"cheque","pence":1} | none of its alternatives
          payment | {"kind":"cash","pence":"1"} | at `pence`: string found
          """)
  void badValuesAreRefusedWithTheirPlace(String type, String json, String message) {
    ValueException error = assertThrows(ValueException.class, () -> decode(type, json));

    assertThat(error.about("it")).contains(message);
  }

  @Test
  void anOptionalFieldMayBeAbsentButIsAlwaysSent() throws Exception {
    assertThat(decode("note", "{\"text\":\"a\"}")).isEqualTo(new Note("a", Optional.empty()));
    assertThat(schema("note", Schemas.SENT).path("required")).hasToString("[\"text\",\"about\"]");
  }

  @Test
  void aLargeDoubleIsReadAsOtherLanguagesWriteIt() throws Exception {
    assertThat(
            (double[])
                decode(
                    "ratios", "[1152921504606846976,1152921504606847000,-100000000000000000000]"))
        .containsExactly(0x1p60, 0x1p60, -1e20);
  }

  @Test
  void textIsDescribedWithItsForm() throws Exception {
    assertThat(schema("day", Schemas.SENT).path("format").asString()).isEqualTo("date");
    assertThat(schema("instant", Schemas.SENT).path("format").asString()).isEqualTo("date-time");
    assertThat(schema("blob", Schemas.SENT).path("contentEncoding").asString()).isEqualTo("base64");
  }

  @Test
  void aNullFieldInAResultIsNamed() throws Exception {
    Codec codec = codec("items", Schemas.SENT);

    ValueException error =
        assertThrows(ValueException.class, () -> codec.encode(List.of(new Item(null, 1)), 0, null));

    assertThat(error.about("it")).isEqualTo("it at `[0].item_name`: null found, string expected");
  }

  @Test
  void aValueThatContainsItselfIsRefusedBriefly() {
    List<Object> loop = new ArrayList<>();
    loop.add(loop);

    ValueException error =
        assertThrows(ValueException.class, () -> Codec.of(Object.class).encode(loop, 0, null));

    assertThat(error.about("it")).contains("nesting").hasSizeLessThan(500);
  }

  @Test
  void aTypeThatIsNotDataIsRefusedAtAnyDepth() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> codec("uploads", Schemas.ACCEPTED))
        .withMessageContaining("java.io.InputStream");
  }

  @Test
  void aRecordWithItsOwnJsonFormHasAnOpenSchema() throws Exception {
    assertThat(schema("sku", Schemas.SENT)).hasToString("{}");
  }

  private static Codec codec(String type, Schemas schemas) throws Exception {
    return Codec.of(Types.class.getMethod(type).getAnnotatedReturnType(), schemas);
  }

  private static JsonNode schema(String type, Schemas schemas) throws Exception {
    return Json.MAPPER.readTree(codec(type, schemas).schema().toStringUtf8());
  }

  private static Object decode(String type, String json) throws Exception {
    return codec(type, Schemas.ACCEPTED).decode(ByteString.copyFromUtf8(json), null);
  }
}
