gives the handler the facts of its try:
  execute: context
  context:
    run_id: manual__2024-03-01T12:00:00+00:00
    map_index: 2
    try_number: 3
    retries: 4
    logical_date: "2024-03-01T12:00:00+00:00"
    data_interval_start: "2024-02-29T14:00:00+02:00"
    data_interval_end: "2024-03-01T12:00:00.000000Z"
    params: {region: eu, limit: 10}
    conf: {region: eu}
  expect:
    value:
      dag_id: conformance
      task_id: context
      run_id: manual__2024-03-01T12:00:00+00:00
      map_index: 2
      try_number: 3
      retries: 4
      logical_date: 1709294400
      ds: "2024-03-01"
      data_interval_start: 1709208000
      data_interval_end: 1709294400
      params: {region: eu, limit: 10}
      conf: {region: eu}

has no dates for a run without them:
  execute: context
  context: {run_id: undated}
  expect:
    value:
      dag_id: conformance
      task_id: context
      run_id: undated
      map_index: -1
      try_number: 1
      retries: 0
      logical_date: null
      ds: null
      data_interval_start: null
      data_interval_end: null
      params: {}
      conf: {}

gives the handler the trace context of its span:
  execute: traceparent
  context: {traceparent: &span 00-0123456789abcdef0123456789abcdef-0123456789abcdef-01}
  expect: {value: *span}

has no trace context for a task that is not traced:
  execute: traceparent
  expect: {value: null}
