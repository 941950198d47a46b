sends the log before the outcome:
  execute: log
  arguments: {text: Zürich 東京 🚲, times: 1}
  log: {text: Zürich 東京 🚲}
  expect: {value: null}

keeps a percent sign and braces as text:
  execute: log
  arguments: {text: "100%s {0} {}", times: 1}
  log: {text: "100%s {0} {}"}
  expect: {value: null}

sends many lines in chunks and loses none:
  execute: log
  arguments: {text: one-of-many, times: 10000}
  log: {text: one-of-many, times: 10000, max_chunks: 2500}
  expect: {value: null}
