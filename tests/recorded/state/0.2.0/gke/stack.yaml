config:
  flyte-fleet:deploy: all
  flyte-fleet:cluster:
    kind: gke
    name: ml
    version: "1.36"
    location: us-central1
    zones:
    - us-central1-a
    - us-central1-c
  flyte-fleet:pools:
    cpu:
      machine: n2-standard-8
      min: 1
      max: 4
      protect: true
    gpu:
      machine: g2-standard-8
      max: 8
    spot:
      machine: n2-standard-8
      max: 4
      spot: true
    mig:
      machine: a2-highgpu-1g
      min: 1
      max: 2
      partition: 2g.10gb
    shared:
      machine: g2-standard-8
      max: 4
      time_slices: 4
    reserved:
      machine: g2-standard-8
      max: 4
      reservation: held
      zones:
      - us-central1-a
      opt_in: true
    evicting:
      machine: n2-standard-8
      max: 4
      taints:
      - dedicated=ml:NoExecute
      labels:
        team: ml
    a-long-name-that-some-clouds-cut-short:
      machine: n2-standard-8
      max: 4
      disk_gb: 300
      overrides:
        max_pods_per_node: 64
    draining:
      machine: n2-standard-8
      max: 4
      draining: true
  flyte-fleet:flyte:
    version: 1.16.8
    default_accelerator: L4
    pod_template:
      serviceAccountName: tasks
