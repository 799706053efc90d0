name: flyte-fleet
description: GPU node pools and the matching Flyte release, from one stack file
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
stackConfigDir: stacks
options:
  # An edit of a pool resends the node count in the state, so that count has to be current.
  refresh: always
