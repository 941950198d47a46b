sends no value for a handler that returns nothing:
  execute: noop
  expect: {value: null}

keeps 64-bit integers exact:
  execute: echo_list
  arguments:
    values: &edges [0, -1, 9007199254740993, 9223372036854775807, -9223372036854775808]
  expect: {value: *edges}

keeps a 64-bit integer exact inside a record:
  execute: echo_order
  arguments:
    order: &order {id: 9007199254740993, note: null, items: []}
  expect: {value: *order}

never rounds a 64-bit integer in an untyped value:
  execute: echo_any
  arguments: {value: {id: 9007199254740993}}
  expect:
    - value: {id: 9007199254740993}
    - failure: {retryable: false}

never rounds or wraps an integer beyond 64 bits:
  execute: echo_list
  arguments: {values: [18446744073709551617]}
  expect:
    - value: [18446744073709551617]
    - failure: {retryable: false, arguments: [values]}

keeps every digit of a number:
  execute: echo_any
  arguments:
    value: &numbers [0.1, 0.30000000000000004, 1.7976931348623157e+308, 5.0e-324]
  expect: {value: *numbers}

keeps Unicode and control characters:
  execute: repeat
  arguments:
    text: &text "Zürich 東京 🚲 e\u0301 \u2028 \0 \t\n \" \\ <&> {{ ds }}"
    times: 1
  expect: {value: *text}

keeps zero, false and the empty string:
  execute: scalars
  arguments: &zeros {text: "", count: 0, ratio: 0.0, flag: false}
  expect: {value: *zeros}

keeps an empty list apart from null:
  execute: echo_list
  arguments: {values: []}
  expect: {value: []}

keeps the shape of an untyped value:
  execute: echo_any
  arguments:
    value: &shape {list: [], record: {}, nothing: null, mixed: [3, 1.5, "3", false, [null]], "": é}
  expect: {value: *shape}

carries a recursive type:
  execute: echo_tree
  arguments:
    tree: &tree {name: a, children: [{name: b, children: [{name: c, children: []}]}]}
  expect: {value: *tree}

refuses NaN in a result, naming the field:
  execute: not_a_number
  expect: {failure: {retryable: false, mentions: [price]}}
