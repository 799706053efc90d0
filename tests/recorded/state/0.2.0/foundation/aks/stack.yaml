config:
  azure-native:location: eastus
  flyte-fleet:deploy: all
  flyte-fleet:foundation: {}
  flyte-fleet:cluster:
    kind: aks
    name: ml
    location: eastus
    version: "1.36"
    karpenter: node-auto-provisioning
  flyte-fleet:pools:
    cpu:
      machine: Standard_D8s_v5
      max: 4
    gpu:
      machine: Standard_NC8as_T4_v3
      max: 2
    infiniband:
      machine: Standard_ND96isr_H100_v5
      max: 2
      zones:
      - "1"
      opt_in: true
      fabric: true
      local_ssd: true
    sizes:
      provisioner: karpenter
      machine:
      - Standard_D16s_v5
      - Standard_D32s_v5
      max: 4
  flyte-fleet:flyte:
    version: 1.16.8
    projects:
    - research
    fail_fast: true
    default_accelerator: T4
