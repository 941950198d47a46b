package dev.taskcoordinator.sdk;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.MathContext;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.databind.DatabindException;
import tools.jackson.databind.DeserializationContext;
import tools.jackson.databind.ValueDeserializer;
import tools.jackson.databind.deser.jdk.NumberDeserializers.DoubleDeserializer;

/** Reads a double as Jackson does, but refuses an integer that would be rounded. */
final class ExactDoubles extends DoubleDeserializer {
  ExactDoubles(Class<Double> type, @Nullable Double forNull) {
    super(type, forNull);
  }

  @Override
  public Double deserialize(JsonParser json, DeserializationContext context) {
    if (json.hasToken(JsonToken.VALUE_NUMBER_INT) && !fits(json.getBigIntegerValue())) {
      throw DatabindException.from(
          json, "this integer would be rounded as a double: declare it as a long");
    }
    return super.deserialize(json, context);
  }

  /** Go writes a large double as its shortest digits followed by zeros, so that form fits too. */
  private static boolean fits(BigInteger integer) {
    if (integer.bitLength() <= 53) {
      return true;
    }
    double number = integer.doubleValue();
    if (Double.isInfinite(number)) {
      return false;
    }
    BigDecimal exact = new BigDecimal(number);
    BigDecimal shortest = BigDecimal.ZERO;
    for (int digits = 1; shortest.doubleValue() != number; digits++) {
      shortest = exact.round(new MathContext(digits));
    }
    return exact.toBigInteger().equals(integer) || shortest.toBigInteger().equals(integer);
  }

  /** Jackson's own reader of a {@code double[]} would pass by the one above. */
  static final class InArray extends ValueDeserializer<double[]> {
    @Override
    public double[] deserialize(JsonParser json, DeserializationContext context) {
      return Arrays.stream(context.readValue(json, Double[].class))
          .mapToDouble(Double::doubleValue)
          .toArray();
    }
  }
}
