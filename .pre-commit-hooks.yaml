- id: coordinator-check
  name: check stubs against their handlers
  description: Runs `coordinator check` on the whole project.
  entry: coordinator check
  language: python
  # A stub and its handler are in different files, in any language, and deleting either can break the other.
  pass_filenames: false
  always_run: true
- id: coordinator-contract
  name: write the handlers' contracts
  description: Runs `coordinator contract`, which builds and starts each host.
  entry: coordinator contract
  language: python
  pass_filenames: false
  always_run: true
- id: coordinator-contract-check
  name: check that the handlers' contracts are current
  description: Runs `coordinator contract --check`, which needs no toolchain and none of the handlers' libraries.
  entry: coordinator contract --check
  language: python
  pass_filenames: false
  always_run: true
