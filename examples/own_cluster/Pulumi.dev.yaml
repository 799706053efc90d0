config:
  gcp:project: acme-ml-dev
  flyte-fleet:deploy: pools
  flyte-fleet:cluster: {kind: gke, name: ml-dev, location: us-central1-a, version: "1.36"}
  flyte-fleet:pools:
    cpu: {machine: n2-standard-8, max: 4}
    l4: {machine: g2-standard-8, max: 2}
  flyte-fleet:flyte:
    version: 1.16.8
  flyte-fleet:workloads:
    train: {gpus: 1, accelerator: L4, cpu: 4, memory: 16Gi, expect: [l4]}
