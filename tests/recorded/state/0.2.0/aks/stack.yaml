config:
  flyte-fleet:deploy: all
  flyte-fleet:cluster:
    kind: aks
    name: ml
    version: "1.36"
    location: eastus
    resource_group: ml-group
  flyte-fleet:pools:
    cpu:
      machine: Standard_D8s_v5
      min: 1
      max: 4
      protect: true
    gpu:
      machine: Standard_NC8as_T4_v3
      max: 8
    spot:
      machine: Standard_D8s_v5
      max: 4
      spot: true
    mig:
      machine: Standard_ND96asr_v4
      min: 1
      max: 2
      partition: 2g.10gb
    shared:
      machine: Standard_NC8as_T4_v3
      max: 4
      time_slices: 4
    reserved:
      machine: Standard_NC8as_T4_v3
      max: 4
      reservation: /subscriptions/s/groups/held
      zones:
      - "1"
      opt_in: true
    evicting:
      machine: Standard_D8s_v5
      max: 4
      taints:
      - dedicated=ml:NoExecute
      labels:
        team: ml
    a-long-name-that-some-clouds-cut-short:
      machine: Standard_D8s_v5
      max: 4
      disk_gb: 300
      overrides:
        maxPods: 64
    draining:
      machine: Standard_D8s_v5
      max: 4
      draining: true
  flyte-fleet:flyte:
    version: 1.16.8
    default_accelerator: T4
    pod_template:
      serviceAccountName: tasks
