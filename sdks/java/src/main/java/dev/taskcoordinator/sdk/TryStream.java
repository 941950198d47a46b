package dev.taskcoordinator.sdk;

import dev.taskcoordinator.protocol.v1.ExecuteRequest;
import dev.taskcoordinator.protocol.v1.Outcome;
import dev.taskcoordinator.protocol.v1.Reply;
import dev.taskcoordinator.protocol.v1.Request;
import dev.taskcoordinator.protocol.v1.Start;
import io.grpc.stub.StreamObserver;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/** One try's stream: starts the handler's thread, hands it replies, and interrupts it. */
final class TryStream implements StreamObserver<ExecuteRequest>, Coordinator {
  private final Outbox outbox;
  private final Executor workers;
  private final BiFunction<Start, TryStream, Outcome> body;
  private final Map<Long, CompletableFuture<Reply>> awaited = new ConcurrentHashMap<>();
  private final AtomicLong lastRequestId = new AtomicLong();
  private boolean started;
  private volatile boolean cancelled;
  private volatile boolean inputEnded;
  private @Nullable Thread thread;

  TryStream(Outbox outbox, Executor workers, BiFunction<Start, TryStream, Outcome> body) {
    this.outbox = outbox;
    this.workers = workers;
    this.body = body;
  }

  @Override
  public void onNext(ExecuteRequest message) {
    if (!started) {
      started = true;
      workers.execute(() -> run(message));
    } else if (message.hasReply()) {
      CompletableFuture<Reply> reply = awaited.get(message.getReply().getId());
      if (reply != null) {
        reply.complete(message.getReply());
      }
    } else if (message.hasCancel()) {
      cancel();
    }
  }

  @Override
  public void onError(Throwable error) {
    inputEnded = true;
    cancel();
  }

  /** The coordinator will send no more, but may still be waiting for the outcome. */
  @Override
  public void onCompleted() {
    if (!started) {
      onNext(ExecuteRequest.getDefaultInstance());
    }
    endInput();
  }

  @Override
  public boolean isCancelled() {
    return cancelled;
  }

  @Override
  public void log(String line) {
    outbox.log(line);
  }

  @Override
  public Reply ask(Request.Builder request) throws InterruptedException {
    long id = lastRequestId.incrementAndGet();
    CompletableFuture<Reply> future = new CompletableFuture<>();
    awaited.put(id, future);
    try {
      outbox.send(request.setId(id).build());
      if (inputEnded) {
        endInput();
      }
      Reply reply = future.get();
      if (reply.hasError()) {
        throw new RequestException(reply.getError());
      }
      return reply;
    } catch (CancellationException | ExecutionException e) {
      // Whoever throws InterruptedException clears the flag.
      Thread.interrupted();
      throw new InterruptedException("the try was cancelled");
    } finally {
      awaited.remove(id);
    }
  }

  private void run(ExecuteRequest first) {
    try {
      outbox.finish(outcomeOf(first));
    } finally {
      outbox.close();
      endInput();
    }
  }

  private Outcome outcomeOf(ExecuteRequest first) {
    attach(Thread.currentThread());
    try {
      return first.hasStart()
          ? body.apply(first.getStart(), this)
          : Outcomes.refusal("the stream did not open with `start`");
    } catch (RuntimeException | Error e) {
      // Such as running out of memory on a large value. The coordinator still needs an outcome.
      return Outcomes.thrown(e);
    } finally {
      attach(null);
    }
  }

  /** Shares a lock with cancel, so that an interrupt is neither lost nor sent to a later try. */
  private synchronized void attach(@Nullable Thread worker) {
    thread = worker;
    if (cancelled && worker != null) {
      worker.interrupt();
    }
  }

  private synchronized void cancel() {
    cancelled = true;
    if (thread != null) {
      thread.interrupt();
    }
    awaited.values().forEach(reply -> reply.cancel(false));
  }

  private void endInput() {
    inputEnded = true;
    for (CompletableFuture<Reply> reply : awaited.values()) {
      reply.complete(Reply.newBuilder().setError("the coordinator can no longer reply").build());
    }
  }
}
