describes a named handler like any other:
  describe:
    name: greet
    located: true
    documentation: Greets someone in any Dag.
    parameters:
      who: {accepts: [a], refuses: [1]}

serves any task of any Dag by name:
  execute: group.greet__1
  handler_name: greet
  context: {dag_id: elsewhere}
  arguments: {who: world}
  expect: {value: "elsewhere.group.greet__1: world"}

chooses by name even if the task has a handler of its own:
  execute: greet
  handler_name: greet
  arguments: {who: world}
  expect: {value: "conformance.greet: world"}

chooses by Dag and task if no name is given:
  execute: greet
  expect: {value: exact}

never takes a task's id for a name:
  execute: greet
  context: {dag_id: elsewhere}
  arguments: {who: world}
  expect: {failure: {retryable: false, mentions: [elsewhere]}}

never takes a name for a task's id:
  execute: noop
  handler_name: echo_optional
  expect: {failure: {retryable: false, mentions: [echo_optional]}}

checks a named handler's arguments:
  execute: any
  handler_name: greet
  arguments: {who: 1}
  expect: {failure: {retryable: false, arguments: [who]}}
