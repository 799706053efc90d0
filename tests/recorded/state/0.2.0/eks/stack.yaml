config:
  flyte-fleet:deploy: all
  flyte-fleet:cluster:
    kind: eks
    name: ml
    version: "1.36"
    location: us-east-1
    subnets:
    - subnet-a
    - subnet-b
    node_identity: arn:aws:iam::123456789012:role/nodes
    autoscaler: external
  flyte-fleet:pools:
    cpu:
      machine: m6i.2xlarge
      min: 1
      max: 4
      protect: true
    gpu:
      machine: g6.2xlarge
      max: 8
    spot:
      machine: m6i.2xlarge
      max: 4
      spot: true
    mig:
      machine: p4d.24xlarge
      min: 1
      max: 2
      partition: 2g.10gb
    shared:
      machine: g6.2xlarge
      max: 4
      time_slices: 4
    reserved:
      machine: g6.2xlarge
      max: 4
      reservation: cr-0a1b2c3d4e5f60718
      zones:
      - us-east-1a
      opt_in: true
    evicting:
      machine: m6i.2xlarge
      max: 4
      taints:
      - dedicated=ml:NoExecute
      labels:
        team: ml
    a-long-name-that-some-clouds-cut-short:
      machine: m6i.2xlarge
      max: 4
      disk_gb: 300
      overrides:
        version: "1.36"
    draining:
      machine: m6i.2xlarge
      max: 4
      draining: true
  flyte-fleet:flyte:
    version: 1.16.8
    default_accelerator: L4
    pod_template:
      serviceAccountName: tasks
