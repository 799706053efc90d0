config:
  aws:region: us-east-1
  flyte-fleet:deploy: all
  flyte-fleet:foundation: {}
  flyte-fleet:cluster:
    kind: eks
    name: ml
    location: us-east-1
    version: "1.36"
    karpenter: self-managed
  flyte-fleet:pools:
    cpu:
      machine: m6i.2xlarge
      max: 4
    gpu:
      machine: g6.2xlarge
      max: 2
    efa:
      machine: p5.48xlarge
      max: 2
      zones:
      - us-east-1a
      opt_in: true
      fabric: true
      local_ssd: true
      fast_pull: true
      node_version: "1.36"
    block:
      machine: p5.48xlarge
      max: 2
      zones:
      - us-east-1a
      opt_in: true
      fabric: true
      local_ssd: true
      capacity_block: cr-0a1b2c3d4e5f60718
    efa-karpenter:
      machine: p5.48xlarge
      max: 2
      zones:
      - us-east-1a
      opt_in: true
      fabric: true
      local_ssd: true
      provisioner: karpenter
    sizes:
      provisioner: karpenter
      machine:
      - m6i.4xlarge
      - m6i.8xlarge
      max: 4
  flyte-fleet:flyte:
    version: 1.16.8
    projects:
    - research
    fail_fast: true
    default_accelerator: L4
