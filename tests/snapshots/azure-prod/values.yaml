configuration:
  inline:
    plugins:
      k8s:
        default-tolerations:
        - key: flyte-fleet/role
          operator: Equal
          value: task
          effect: NoSchedule
        interruptible-tolerations:
        - key: flyte-fleet/capacity
          operator: Equal
          value: spot
          effect: NoSchedule
        - key: kubernetes.azure.com/scalesetpriority
          operator: Equal
          value: spot
          effect: NoSchedule
        resource-tolerations:
        - nvidia.com/gpu:
          - key: flyte-fleet/accelerator
            operator: Equal
            value: nvidia-tesla-t4
            effect: NoSchedule
          - key: nvidia.com/gpu
            operator: Equal
            value: present
            effect: NoSchedule
        default-node-selector:
        - flyte-fleet/role: task
        gpu-device-node-label: flyte-fleet/accelerator
        gpu-partition-size-node-label: flyte-fleet/partition
        default-labels:
        - azure.workload.identity/use: "true"
        default-env-vars:
        - AZURE_STORAGE_ACCOUNT_NAME: acmemlprod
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
          azure.workload.identity/client-id: aaaaaaaa-0000-4000-8000-000000000002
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
