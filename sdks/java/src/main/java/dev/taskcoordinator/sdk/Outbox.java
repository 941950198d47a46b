package dev.taskcoordinator.sdk;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import dev.taskcoordinator.protocol.v1.ExecuteResponse;
import dev.taskcoordinator.protocol.v1.Outcome;
import dev.taskcoordinator.protocol.v1.Request;
import io.grpc.stub.ServerCallStreamObserver;
import java.io.ByteArrayOutputStream;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/** Sends one try's messages in order, from any thread, and gathers its log into chunks. */
final class Outbox {
  private static final int CHUNK_BYTES = 64 << 10;
  private static final Executor SOON =
      CompletableFuture.delayedExecutor(50, TimeUnit.MILLISECONDS, Runnable::run);

  private final ServerCallStreamObserver<ExecuteResponse> stream;
  private final ByteArrayOutputStream log = new ByteArrayOutputStream();
  private boolean flushScheduled;
  private boolean closed;

  Outbox(ServerCallStreamObserver<ExecuteResponse> stream) {
    this.stream = stream;
    stream.setOnReadyHandler(this::wake);
    stream.setOnCancelHandler(this::abandon);
  }

  synchronized void log(String line) {
    if (closed) {
      return;
    }
    log.writeBytes((line + "\n").getBytes(UTF_8));
    if (log.size() >= CHUNK_BYTES) {
      awaitRoom();
      flush();
    } else if (!flushScheduled) {
      flushScheduled = true;
      SOON.execute(this::flushOnSchedule);
    }
  }

  synchronized void send(Request request) {
    if (closed) {
      throw new IllegalStateException("the try has ended");
    }
    flush();
    stream.onNext(ExecuteResponse.newBuilder().setRequest(request).build());
  }

  synchronized void finish(Outcome outcome) {
    if (closed) {
      return;
    }
    flush();
    stream.onNext(ExecuteResponse.newBuilder().setOutcome(outcome).build());
    close();
  }

  /** Ends the stream. Without an outcome, the coordinator sees a crash instead of waiting. */
  synchronized void close() {
    if (!closed) {
      stream.onCompleted();
      abandon();
    }
  }

  private synchronized void abandon() {
    closed = true;
    notifyAll();
  }

  private synchronized void wake() {
    notifyAll();
  }

  /** Holds back a handler that logs faster than the coordinator reads, which bounds memory. */
  private void awaitRoom() {
    try {
      while (!closed && !stream.isReady()) {
        wait();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private synchronized void flushOnSchedule() {
    flushScheduled = false;
    flush();
  }

  private void flush() {
    if (!closed && log.size() > 0) {
      ByteString chunk = ByteString.copyFrom(log.toByteArray());
      stream.onNext(ExecuteResponse.newBuilder().setLog(chunk).build());
    }
    log.reset();
  }
}
