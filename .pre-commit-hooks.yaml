- id: cargo-forge
  name: locked tests are intact
  entry: cargo-forge check --staged
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
