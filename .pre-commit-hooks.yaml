- id: bctl-validate
  name: bctl validate
  description: Checks blueprint.yaml for every cluster, offline. For another file, add `args` such as [--file, platform]
  entry: bctl validate
  language: system
  # A blueprint may read any file, and deleting one can break it.
  always_run: true
  pass_filenames: false
