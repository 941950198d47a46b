package dev.taskcoordinator.sdk;

import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** Searches of JSON trees. Each returns a place such as {@code .items[0].price}, or null. */
final class Trees {
  private Trees() {}

  static @Nullable String findNonFinite(JsonNode node) {
    if (node.isDouble()) {
      return Double.isFinite(node.doubleValue()) ? null : "";
    }
    for (int index = 0; node.isArray() && index < node.size(); index++) {
      String rest = findNonFinite(node.get(index));
      if (rest != null) {
        return Faults.step(index) + rest;
      }
    }
    for (Map.Entry<String, JsonNode> property : node.properties()) {
      String rest = findNonFinite(property.getValue());
      if (rest != null) {
        return Faults.step(property.getKey()) + rest;
      }
    }
    return null;
  }

  /** The order of an array is no difference, since it may have been a set. */
  static @Nullable String findDifference(JsonNode one, JsonNode other) {
    if (one.equals(other) || sorted(one).equals(sorted(other))) {
      return null;
    }
    for (int index = 0; one.isArray() && index < one.size(); index++) {
      String rest = findDifference(one.get(index), other.path(index));
      if (rest != null) {
        return Faults.step(index) + rest;
      }
    }
    for (Map.Entry<String, JsonNode> property : one.properties()) {
      String rest = findDifference(property.getValue(), other.path(property.getKey()));
      if (rest != null) {
        return Faults.step(property.getKey()) + rest;
      }
    }
    return "";
  }

  private static String sorted(JsonNode node) {
    if (node.isArray()) {
      return node.valueStream().map(Trees::sorted).sorted().toList().toString();
    }
    if (node.isObject()) {
      Map<String, String> members = new TreeMap<>();
      node.forEachEntry((name, value) -> members.put(name, sorted(value)));
      return members.toString();
    }
    return node.toString();
  }
}
