never rounds a 64-bit integer into a number:
  execute: scalars
  arguments: {text: a, count: 1, ratio: 9007199254740993, flag: true}
  expect:
    - value: {text: a, count: 1, ratio: 9007199254740993, flag: true}
    - failure: {retryable: false, arguments: [ratio]}

takes a large number that is written without an exponent:
  execute: scalars
  arguments: {text: a, count: 1, ratio: 100000000000000000000, flag: true}
  expect: {value: {text: a, count: 1, ratio: 1.0e+20, flag: true}}

keeps the keys of a map of integers:
  execute: echo_counts
  arguments: {counts: &counts {"2024": 1, "-7": 0, "0": 3}}
  expect: {value: *counts}

refuses a key that is not an integer:
  execute: echo_counts
  arguments: {counts: {last: 1}}
  expect: {failure: {retryable: false, arguments: [counts]}}

carries bytes that are not text:
  execute: reverse_bytes
  arguments: {data: "/wD+gA=="}
  expect: {value: "gP4A/w=="}

carries no bytes:
  execute: reverse_bytes
  arguments: {data: ""}
  expect: {value: ""}

refuses text that is not base64:
  execute: reverse_bytes
  arguments: {data: "a?"}
  expect: {failure: {retryable: false, arguments: [data]}}

keeps a renamed field, and zero in an optional one:
  execute: echo_settings
  arguments: {settings: &settings {retryCount: 5, limit: 0}}
  expect: {value: *settings}

invents no value for an optional field:
  execute: echo_settings
  arguments: {settings: {retryCount: 0}}
  expect:
    - value: {retryCount: 0}
    - value: {retryCount: 0, limit: null}

describes a field by its name on the wire:
  describe:
    task: echo_settings
    parameters:
      settings: {accepts: [{retryCount: 1}], refuses: [{limit: 1}, {retryCount: a}]}
    returns: {refuses: [{limit: 1}, {retryCount: a, limit: 1}]}

reads and writes a type in its own form:
  execute: halve
  arguments: {share: 50}
  expect: {value: {share: 25.0, fraction: 0.25}}

never passes on a value that its own type would misread:
  execute: echo_gauge
  arguments: {gauge: {level: 0.25}}
  expect:
    - value: {level: 0.25}
    - failure: {retryable: false, mentions: [level]}
