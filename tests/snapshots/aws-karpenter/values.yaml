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
        resource-tolerations:
        - nvidia.com/gpu:
          - key: flyte-fleet/accelerator
            operator: Equal
            value: nvidia-l4
            effect: NoSchedule
          - key: nvidia.com/gpu
            operator: Equal
            value: present
            effect: NoSchedule
        default-node-selector:
        - flyte-fleet/role: task
        default-annotations:
        - cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        - karpenter.sh/do-not-disrupt: "true"
        gpu-device-node-label: flyte-fleet/accelerator
        gpu-partition-size-node-label: flyte-fleet/partition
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
          eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/flyte-tasks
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
