configuration:
  inline:
    plugins:
      k8s:
        default-tolerations:
        - key: flyte-fleet/role
          operator: Equal
          value: task
          effect: NoSchedule
        gpu-device-node-label: cloud.google.com/gke-accelerator
        gpu-partition-size-node-label: cloud.google.com/gke-gpu-partition-size
    task_resources:
      limits:
        cpu: 0
        memory: 0
        gpu: 0
