binds arguments by name:
  execute: scalars
  arguments: &good {flag: true, ratio: 0.5, count: 12, text: a}
  expect: {value: *good}

takes an integer for a number:
  execute: scalars
  arguments: {<<: *good, ratio: 2}
  expect: {value: {<<: *good, ratio: 2.0}}

refuses a missing argument:
  execute: scalars
  arguments: {text: a, ratio: 0.5, flag: true}
  expect: &bad_count {failure: {retryable: false, arguments: [count], mentions: [count]}}

refuses a missing argument even if it may be null:
  execute: get_xcom
  arguments: {producer: a, key: b}
  expect: {failure: {retryable: false, arguments: [index]}}

refuses an unknown argument:
  execute: scalars
  arguments: {<<: *good, colour: red}
  expect: &unknown {failure: {retryable: false, arguments: [colour], mentions: [colour]}}

refuses an argument to a handler that takes none:
  execute: noop
  arguments: {colour: red}
  expect: *unknown

refuses a string for an integer:
  execute: scalars
  arguments: {<<: *good, count: "12"}
  expect: *bad_count

refuses a boolean for an integer:
  execute: scalars
  arguments: {<<: *good, count: true}
  expect: *bad_count

refuses a fraction for an integer:
  execute: scalars
  arguments: {<<: *good, count: 1.5}
  expect: *bad_count

refuses null for an integer:
  execute: scalars
  arguments: {<<: *good, count: null}
  expect: *bad_count

refuses text that is not JSON:
  execute: scalars
  arguments: {<<: *good, count: !json "{"}
  expect: *bad_count

refuses NaN for a number:
  execute: scalars
  arguments: {<<: *good, ratio: !json NaN}
  expect: {failure: {retryable: false, arguments: [ratio]}}

names every refused argument at once:
  execute: scalars
  arguments: {text: 1, count: 1, ratio: "0.5", flag: 1}
  expect: {failure: {retryable: false, arguments: [text, ratio, flag]}}

refuses null for a list:
  execute: echo_list
  arguments: {values: null}
  expect: &bad_values {failure: {retryable: false, arguments: [values]}}

refuses null inside a list of integers:
  execute: echo_list
  arguments: {values: [1, null]}
  expect: *bad_values

names a missing field deep in a record:
  execute: echo_order
  arguments: {order: {id: 1, note: a, items: [{name: tea}]}}
  expect: {failure: {retryable: false, arguments: [order], mentions: [price]}}

names a field of the wrong type deep in a record:
  execute: echo_order
  arguments: {order: {id: 1, note: a, items: [{name: tea, price: "2"}]}}
  expect: {failure: {retryable: false, arguments: [order], mentions: [price]}}

ignores fields that a record does not list:
  execute: echo_order
  arguments: {order: {id: 1, note: a, items: [{name: tea, price: 2.5, origin: Assam}], channel: web}}
  expect: {value: {id: 1, note: a, items: [{name: tea, price: 2.5}]}}

uses the default for an absent argument:
  execute: echo_optional
  expect: {value: absent}

keeps null apart from an absent argument:
  execute: echo_optional
  arguments: {value: null}
  expect: {value: null}
