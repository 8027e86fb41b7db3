- id: tamiz
  name: tamiz
  description: Runs the tests that the branch can affect
  entry: tamiz run
  # An environment of the hook's own would come before the project's on PATH.
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
