carries 10 MB each way:
  execute: repeat
  arguments: {text: &large !repeat [012345678é, 900000], times: 1}
  expect: {value: *large}

takes a reply of 10 MB:
  execute: get_xcom
  arguments: {producer: extract, key: rows, index: null}
  requests:
    - {get_xcom: {task_id: extract, key: rows}, reply: {value: *large}}
  expect: {value: *large}

sends a result that is exactly at the limit:
  execute: repeat
  arguments: {text: x, times: 498}
  max_value_bytes: 500
  expect: {value: !repeat [x, 498]}

refuses a result over the limit, counted in bytes:
  execute: repeat
  arguments: {text: é, times: 250}
  max_value_bytes: 500
  expect: {failure: {retryable: false, mentions: ["500"]}}

refuses an XCom over the limit without sending it:
  execute: set_xcom
  arguments: {key: rows, value: !repeat [x, 499]}
  max_value_bytes: 500
  expect: {failure: {mentions: ["500"]}}
