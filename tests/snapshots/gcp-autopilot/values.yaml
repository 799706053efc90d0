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
    storage:
      enable-multicontainer: true
clusterResourceTemplates:
  inline:
    000-flyte-fleet-namespace.yaml: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: '{{ namespace }}'
    zzz-flyte-fleet-account-default.yaml: |
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: default
        namespace: '{{ namespace }}'
        annotations:
          iam.gke.io/gcp-service-account: flyte-tasks@acme-research.iam.gserviceaccount.com
rbac:
  extraRules:
  - apiGroups:
    - ""
    resources:
    - serviceaccounts
    verbs:
    - create
    - get
    - patch
