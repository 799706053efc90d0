apiVersion: v1
kind: Node
metadata:
  name: cpu
  labels:
    flyte-fleet/pool: cpu
    flyte-fleet/role: task
    kubernetes.azure.com/agentpool: cpuu3dsul
    kubernetes.azure.com/mode: user
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: Standard_D8s_v5
    topology.kubernetes.io/region: eastus
  annotations:
    flyte-fleet/cluster-kind: aks
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
status:
  capacity:
    cpu: "8"
    memory: 32101Mi
    ephemeral-storage: 99051Mi
    pods: "110"
  allocatable:
    cpu: 7820m
    memory: 29751Mi
    ephemeral-storage: 89145Mi
    pods: "110"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: cpuspot
  labels:
    flyte-fleet/capacity: spot
    flyte-fleet/pool: cpuspot
    flyte-fleet/role: task
    kubernetes.azure.com/agentpool: cpuspomclxrb
    kubernetes.azure.com/mode: user
    kubernetes.azure.com/priority: spot
    kubernetes.azure.com/scalesetpriority: spot
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpuspot
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: Standard_D8s_v5
    topology.kubernetes.io/region: eastus
  annotations:
    flyte-fleet/cluster-kind: aks
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: flyte-fleet/capacity
    value: spot
    effect: NoSchedule
  - key: kubernetes.azure.com/scalesetpriority
    value: spot
    effect: NoSchedule
status:
  capacity:
    cpu: "8"
    memory: 32101Mi
    ephemeral-storage: 99051Mi
    pods: "110"
  allocatable:
    cpu: 7820m
    memory: 29751Mi
    ephemeral-storage: 89145Mi
    pods: "110"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: t4
  labels:
    flyte-fleet/accelerator: nvidia-tesla-t4
    flyte-fleet/pool: t4
    flyte-fleet/role: task
    kubernetes.azure.com/accelerator: nvidia
    kubernetes.azure.com/agentpool: t4btrub3
    kubernetes.azure.com/mode: user
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: t4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: Standard_NC8as_T4_v3
    nvidia.com/gpu.present: "true"
    topology.kubernetes.io/region: eastus
  annotations:
    flyte-fleet/cluster-kind: aks
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-tesla-t4
    effect: NoSchedule
status:
  capacity:
    cpu: "8"
    memory: 56268Mi
    ephemeral-storage: 198287Mi
    pods: "110"
    nvidia.com/gpu: "1"
  allocatable:
    cpu: 7820m
    memory: 53918Mi
    ephemeral-storage: 178458Mi
    pods: "110"
    nvidia.com/gpu: "1"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: t4spot
  labels:
    flyte-fleet/accelerator: nvidia-tesla-t4
    flyte-fleet/capacity: spot
    flyte-fleet/pool: t4spot
    flyte-fleet/role: task
    kubernetes.azure.com/accelerator: nvidia
    kubernetes.azure.com/agentpool: t4spotxehz4y
    kubernetes.azure.com/mode: user
    kubernetes.azure.com/priority: spot
    kubernetes.azure.com/scalesetpriority: spot
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: t4spot
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: Standard_NC8as_T4_v3
    nvidia.com/gpu.present: "true"
    topology.kubernetes.io/region: eastus
  annotations:
    flyte-fleet/cluster-kind: aks
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-tesla-t4
    effect: NoSchedule
  - key: flyte-fleet/capacity
    value: spot
    effect: NoSchedule
  - key: kubernetes.azure.com/scalesetpriority
    value: spot
    effect: NoSchedule
status:
  capacity:
    cpu: "8"
    memory: 56268Mi
    ephemeral-storage: 198287Mi
    pods: "110"
    nvidia.com/gpu: "1"
  allocatable:
    cpu: 7820m
    memory: 53918Mi
    ephemeral-storage: 178458Mi
    pods: "110"
    nvidia.com/gpu: "1"
  nodeInfo:
    kubeletVersion: v1.36.0
