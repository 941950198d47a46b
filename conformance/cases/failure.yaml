reports an error as retryable, with the handler's traceback:
  execute: fail
  arguments: {message: the kettle is broken ☕}
  expect: {failure: {retryable: true, mentions: [the kettle is broken ☕], traceback: true}}

carries a message too long for a gRPC status:
  execute: fail
  arguments: {message: !repeat [long, 8000]}
  expect: {failure: {retryable: true, mentions: [!repeat [long, 8000]]}}

fails without retry when asked:
  execute: fail_for_good
  arguments: {message: no such shop}
  expect: {failure: {retryable: false, mentions: [no such shop]}}

skips when asked:
  execute: skip
  arguments: {message: closed on Sundays}
  expect: {skip: closed on Sundays}

refuses a task that has no handler:
  execute: unheard_of
  expect: {failure: {retryable: false, mentions: [unheard_of]}}

refuses a known task of another Dag:
  execute: noop
  context: {dag_id: elsewhere}
  expect: {failure: {retryable: false, mentions: [elsewhere]}}

ends the stream when the handler's process dies:
  execute: crash
  expect: {ends: crash}
