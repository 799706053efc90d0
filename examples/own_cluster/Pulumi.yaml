name: ml-platform
description: A GKE cluster, and a fleet on it
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
options:
  # An edit of a pool resends the node count in the state, so that count has to be current.
  refresh: always
