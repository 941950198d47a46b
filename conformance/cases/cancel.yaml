stops a handler that is waiting:
  execute: wait
  cancel_on_log: waiting
  expect: {ends: outcome}

stops a handler whose request has no reply yet:
  execute: get_variables
  arguments: {keys: [slow]}
  requests:
    - {get_variable: slow, cancel: true}
  expect: {ends: outcome}
