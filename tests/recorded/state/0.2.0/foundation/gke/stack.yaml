config:
  gcp:project: acme-ml
  flyte-fleet:deploy: all
  flyte-fleet:foundation: {}
  flyte-fleet:cluster:
    kind: gke
    name: ml
    location: us-central1
    version: "1.36"
  flyte-fleet:pools:
    cpu:
      machine: n2-standard-8
      max: 4
    gpu:
      machine: g2-standard-8
      max: 2
      zones:
      - us-central1-a
    rdma:
      machine: a3-ultragpu-8g
      max: 2
      zones:
      - us-central1-b
      opt_in: true
      fabric: true
      local_ssd: true
      flex_start: true
    fast:
      machine: n2-standard-16
      max: 4
      local_ssd: true
      fast_pull: true
  flyte-fleet:flyte:
    version: 1.16.8
    projects:
    - research
    fail_fast: true
    default_accelerator: L4
