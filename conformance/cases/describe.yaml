names its protocol, language and SDK:
  describe: {identity: true}

lists every registration, even two for one task:
  describe:
    tasks: [noop, scalars, echo_list, echo_order, echo_tree, echo_any, echo_optional, repeat,
            not_a_number, fail, fail_for_good, skip, crash, log, wait, start_child, get_variables,
            get_connection, get_xcom, set_xcom, mask, context, traceparent, twice, twice, greet,
            echo_counts, reverse_bytes, echo_settings, halve, echo_gauge,
            write_file, read_file, echo_export, export_paths, publish_file, echo_table]
    names: [greet]

reports a bad registration as a load error:
  describe: {load_errors: [refused], names: [refused_by_name]}

locates a handler in the user's source:
  describe: {task: echo_order, located: true}

lists no parameters for a handler that takes none:
  describe: {task: noop, parameters: {}}

lists parameters in order, with their types:
  describe:
    task: scalars
    parameters:
      text: {accepts: ["", é], refuses: [1, null]}
      count: {accepts: [0, -1, 9007199254740993], refuses: ["1", 1.5, true, null]}
      ratio: {accepts: [1, 1.5], refuses: ["1.5", null]}
      flag: {accepts: [true, false], refuses: [1, "true", null]}
    returns:
      accepts: [{text: a, count: 1, ratio: 0.5, flag: true}]
      refuses: [null, {text: a, count: 1, ratio: 0.5}, {text: a, count: "1", ratio: 0.5, flag: true}]

describes a list as never null:
  describe:
    task: echo_list
    parameters:
      values: &integers {accepts: [[], [1, 2]], refuses: [null, [a], [null], {}]}
    returns: *integers

describes records as open, with their required and nullable fields:
  describe:
    task: echo_order
    parameters:
      order: &order
        accepts:
          - {id: 1, note: null, items: []}
          - {id: 1, note: a, items: [{name: tea, price: 2, origin: Assam}], channel: web}
        refuses:
          - null
          - {note: a, items: []}
          - {id: 1, note: 2, items: []}
          - {id: 1, note: a, items: null}
          - {id: 1, note: a, items: [{name: tea}]}
    returns: *order

describes a recursive type, at least at its top:
  describe:
    task: echo_tree
    parameters:
      tree: &tree
        accepts: [{name: a, children: [{name: b, children: [{name: c, children: []}]}]}]
        refuses: [null, {name: 1, children: []}]
    returns: *tree

describes an untyped value as anything:
  describe:
    task: echo_any
    parameters:
      value: &anything {accepts: [null, 1, a, [], {a: 1}]}
    returns: *anything

describes an optional parameter and its default:
  describe:
    task: echo_optional
    parameters:
      value: {required: false, default: absent, accepts: [a, null], refuses: [1]}
    returns: {accepts: [a, null], refuses: [1]}
