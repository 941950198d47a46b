version: v2
plugins:
  - local: tools/node_modules/.bin/protoc-gen-es
    out: .
    opt: target=ts
