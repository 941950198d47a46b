package shop;

import dev.taskcoordinator.sdk.TaskHandler;
import java.util.List;

/** Handlers outside the SDK's package, whose frames and lines are a user's. */
public class Till {
  @TaskHandler(dagId = "shop")
  long total(
      List<Long> pricesInPenceOfEverythingInTheBasket, long discountInPenceForTheWholeBasket) {
    // Neither this comment nor the blank line is where the handler is declared.

    return total(pricesInPenceOfEverythingInTheBasket) - discountInPenceForTheWholeBasket;
  }

  private long total(List<Long> prices) {
    return prices.stream().mapToLong(Long::longValue).sum();
  }

  @TaskHandler(dagId = "shop")
  void jam() {
    throw new IllegalStateException("jammed", new ArithmeticException("no change"));
  }
}
