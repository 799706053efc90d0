config:
  gcp:project: acme-ml
  flyte-fleet:deploy: all
  flyte-fleet:foundation: {}
  flyte-fleet:cluster:
    kind: gke-autopilot
    name: ml
    location: us-central1
    version: "1.36"
  flyte-fleet:pools:
    cpu: {}
    gpu:
      accelerator: L4
    flex:
      accelerator: H100
      gpus: 8
      opt_in: true
      flex_start: true
  flyte-fleet:flyte:
    version: 1.16.8
    projects:
    - research
    fail_fast: true
    default_accelerator: L4
