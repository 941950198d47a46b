- id: coordinator-check
  name: check stubs against their handlers
  description: Runs `coordinator check` on the whole project.
  entry: coordinator check
  language: python
  # A stub and its handler are in different files, in any language, and deleting either can break the other.
  pass_filenames: false
  always_run: true
