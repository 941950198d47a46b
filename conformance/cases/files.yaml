describes a file with its media type:
  describe:
    task: read_file
    parameters:
      file: &csv {says: {format: file, contentMediaType: text/csv}, refuses: [null, rows.csv]}

describes a file inside a result:
  describe: {task: export_paths, returns: *csv}

reads a file that it is given, whatever other keys come with it:
  execute: read_file
  files: {rows é.csv: "a,b\n"}
  arguments: {file: {$file: !path rows é.csv, media_type: text/csv, size: 4}}
  expect: {value: "a,b\n"}

compares media types without case or parameters:
  execute: read_file
  files: &rows {rows.csv: a}
  arguments: {file: {$file: !path rows.csv, media_type: Text/CSV; charset=utf-8}}
  expect: {value: a}

takes a file of unknown type:
  execute: read_file
  files: *rows
  arguments: {file: {$file: !path rows.csv, media_type: application/octet-stream}}
  expect: {value: a}

refuses a file of another type:
  execute: read_file
  files: *rows
  arguments: {file: {$file: !path rows.csv, media_type: image/png}}
  expect: {failure: {retryable: false, arguments: [file], mentions: [text/csv, image/png]}}

refuses a path for a file:
  execute: read_file
  files: *rows
  arguments: {file: !path rows.csv}
  expect: &not_a_file {failure: {retryable: false, arguments: [file]}}

refuses a record for a file:
  execute: read_file
  files: *rows
  arguments: {file: {path: !path rows.csv, media_type: text/csv}}
  expect: *not_a_file

sends a file from the try's folder, with the declared type:
  execute: write_file
  arguments: {name: rows é.csv, text: "a,b\n"}
  expect: {value: {kept: rows é.csv, media_type: text/csv, text: "a,b\n"}}

passes on a file that it was given, without a copy:
  execute: echo_export
  files: {rows é.csv: a}
  arguments: {export: &given {parts: [{$file: !path rows é.csv, media_type: text/csv}]}}
  expect: {value: *given}

copies other files, even two of one name:
  execute: export_paths
  files: {north/rows.csv: a, try/files-beside/rows.csv: b}
  arguments: {paths: [!path north/rows.csv, !path try/files-beside/rows.csv]}
  expect:
    value:
      parts:
        - {kept: rows.csv, media_type: text/csv, text: a}
        - {kept: rows.csv, media_type: text/csv, text: b}

copies a file that a link in the try's folder leads out to:
  execute: export_paths
  files: *rows
  links: {try/files/latest.csv: rows.csv}
  arguments: {paths: [!path try/files/latest.csv]}
  expect: {value: {parts: [{kept: latest.csv, media_type: text/csv, text: a}]}}

refuses a missing file, naming the field:
  execute: export_paths
  arguments: {paths: [!path absent.csv]}
  expect: {failure: {retryable: false, mentions: [parts, absent.csv]}}

refuses a folder for a file:
  execute: export_paths
  files: {north/rows.csv: a}
  arguments: {paths: [!path north]}
  expect: {failure: {retryable: false, mentions: [parts]}}

refuses to send a file if the try has no folder:
  execute: export_paths
  file_folder: ""
  files: *rows
  arguments: {paths: [!path rows.csv]}
  expect: {failure: {retryable: false}}

copies a file in an XCom, whose type is unknown:
  execute: publish_file
  files: *rows
  arguments: {path: !path rows.csv}
  requests:
    - set_xcom: {key: file, value: {kept: rows.csv, media_type: application/octet-stream, text: a}}
  expect: {value: null}
