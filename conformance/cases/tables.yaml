describes a table with its columns, in order:
  describe:
    task: echo_table
    parameters:
      sales: &sales
        says:
          format: file
          contentMediaType: &arrow application/vnd.apache.arrow.file
          x-columns:
            - {name: paid, type: boolean, nullable: false}
            - {name: item_id, type: integer, nullable: false}
            - {name: weight, type: float, nullable: true}
            - {name: price, type: decimal, nullable: false}
            - {name: Shop name, type: string, nullable: false}
            - {name: scan, type: binary, nullable: false}
            - {name: day, type: date, nullable: false}
            - {name: at, type: timestamp, nullable: false}
            - {name: opens, type: time, nullable: false}
            - {name: took, type: duration, nullable: false}
            - {name: tags, type: list, nullable: false}
            - {name: customer, type: struct, nullable: false}
            - {name: other, type: any, nullable: true}
    returns: *sales

passes a table on unread, since the coordinator compares its columns:
  execute: echo_table
  files: &file {sales.arrow: a}
  arguments: {sales: &table {$file: !path sales.arrow, media_type: *arrow}}
  expect: {value: *table}

refuses another kind of file for a table:
  execute: echo_table
  files: *file
  arguments: {sales: {$file: !path sales.arrow, media_type: text/csv}}
  expect: {failure: {retryable: false, arguments: [sales], mentions: [text/csv]}}
