reads a variable:
  execute: get_variables
  arguments: {keys: [city]}
  requests:
    - {get_variable: city, reply: {variable: Zürich}}
  expect: {value: [Zürich]}

keeps an empty variable apart from a missing one:
  execute: get_variables
  arguments: {keys: [empty, missing]}
  requests:
    - {get_variable: empty, reply: {variable: ""}}
    - {get_variable: missing}
  expect: {value: ["", null]}

matches replies that come out of order:
  execute: get_variables
  arguments: {keys: [first, second, third]}
  requests:
    - {get_variable: first, reply: {variable: one}, delay: 0.1}
    - {get_variable: second, reply: {variable: two}, delay: 0.05}
    - {get_variable: third, reply: {variable: three}}
  expect: {value: [one, two, three]}

raises a reply's error in the handler:
  execute: get_variables
  arguments: {keys: [city]}
  requests:
    - {get_variable: city, reply: {error: the vault is sealed}}
  expect: {failure: {retryable: true, mentions: [the vault is sealed]}}

reads a connection:
  execute: get_connection
  arguments: {conn_id: warehouse}
  requests:
    - get_connection: warehouse
      reply:
        connection: &warehouse
          conn_id: warehouse
          conn_type: postgres
          host: db.example
          schema: sales
          login: etl
          password: p@ss wörd
          port: 5432
          extra: {sslmode: require, timeout: 30}
  expect: {value: *warehouse}

leaves the missing parts of a connection unset:
  execute: get_connection
  arguments: {conn_id: bare}
  requests:
    - {get_connection: bare, reply: {connection: {conn_id: bare, extra: {}}}}
  expect:
    value: {conn_id: bare, conn_type: null, host: null, schema: null, login: null, password: null,
            port: null, extra: {}}

tells the handler that a connection is missing:
  execute: get_connection
  arguments: {conn_id: missing}
  requests:
    - {get_connection: missing}
  expect: {value: null}

reads an XCom:
  execute: get_xcom
  arguments: {producer: extract, key: rows, index: null}
  requests:
    - {get_xcom: {task_id: extract, key: rows}, reply: {value: [1, {a: é}]}}
  expect: {value: [1, {a: é}]}

reads the XCom of mapped instance zero:
  execute: get_xcom
  arguments: {producer: extract, key: return_value, index: 0}
  requests:
    - {get_xcom: {task_id: extract, key: return_value, map_index: 0}, reply: {value: 7}}
  expect: {value: 7}

tells the handler that an XCom is missing:
  execute: get_xcom
  arguments: {producer: extract, key: missing, index: null}
  requests:
    - {get_xcom: {task_id: extract, key: missing}}
  expect: {value: null}

writes an XCom:
  execute: set_xcom
  arguments: {key: rows, value: {count: 3, names: []}}
  requests:
    - {set_xcom: {key: rows, value: {count: 3, names: []}}}
  expect: {value: null}

masks a secret before it logs it:
  execute: mask
  arguments: {secret: open-sesame}
  requests:
    - {mask_secret: open-sesame}
  log: {text: open-sesame, after_requests: true}
  expect: {value: null}
