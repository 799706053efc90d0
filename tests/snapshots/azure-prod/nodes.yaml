apiVersion: v1
kind: Node
metadata:
  name: a100mig
  labels:
    flyte-fleet/accelerator: nvidia-a100-80gb
    flyte-fleet/partition: 2g.20gb
    flyte-fleet/pool: a100mig
    flyte-fleet/role: task
    kubernetes.azure.com/accelerator: nvidia
    kubernetes.azure.com/agentpool: a100mix2ib6f
    kubernetes.azure.com/mode: user
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: a100mig
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: Standard_NC24ads_A100_v4
    nvidia.com/device-plugin.config: mig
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
    value: nvidia-a100-80gb
    effect: NoSchedule
  - key: flyte-fleet/partition
    value: 2g.20gb
    effect: NoSchedule
status:
  capacity:
    cpu: "24"
    memory: 221405Mi
    ephemeral-storage: 198287Mi
    pods: "110"
    nvidia.com/gpu: "3"
  allocatable:
    cpu: 23660m
    memory: 219055Mi
    ephemeral-storage: 178458Mi
    pods: "110"
    nvidia.com/gpu: "3"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: a100x4
  labels:
    flyte-fleet/accelerator: nvidia-a100-80gb
    flyte-fleet/pool: a100x4
    flyte-fleet/role: task
    kubernetes.azure.com/accelerator: nvidia
    kubernetes.azure.com/agentpool: a100x4whuhy5
    kubernetes.azure.com/mode: user
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: a100x4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: Standard_NC96ads_A100_v4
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
    value: nvidia-a100-80gb
    effect: NoSchedule
  - key: flyte-fleet/opt-in
    value: a100x4
    effect: NoSchedule
status:
  capacity:
    cpu: "96"
    memory: 885981Mi
    ephemeral-storage: 507903Mi
    pods: "110"
    nvidia.com/gpu: "4"
  allocatable:
    cpu: 94940m
    memory: 883631Mi
    ephemeral-storage: 457112Mi
    pods: "110"
    nvidia.com/gpu: "4"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: cpu
  labels:
    flyte-fleet/pool: cpu
    flyte-fleet/role: task
    kubernetes.azure.com/agentpool: cpusxhbze
    kubernetes.azure.com/mode: user
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: Standard_D16s_v5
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
    cpu: "16"
    memory: 64323Mi
    ephemeral-storage: 99051Mi
    pods: "110"
  allocatable:
    cpu: 15740m
    memory: 61973Mi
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
    kubernetes.azure.com/agentpool: cpuspoutrcot
    kubernetes.azure.com/mode: user
    kubernetes.azure.com/priority: spot
    kubernetes.azure.com/scalesetpriority: spot
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpuspot
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: Standard_D16s_v5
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
    cpu: "16"
    memory: 64323Mi
    ephemeral-storage: 99051Mi
    pods: "110"
  allocatable:
    cpu: 15740m
    memory: 61973Mi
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
  name: t4x4
  labels:
    flyte-fleet/accelerator: nvidia-tesla-t4
    flyte-fleet/pool: t4x4
    flyte-fleet/role: task
    kubernetes.azure.com/accelerator: nvidia
    kubernetes.azure.com/agentpool: t4x4nxflqn
    kubernetes.azure.com/mode: user
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: t4x4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: Standard_NC64as_T4_v3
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
    cpu: "64"
    memory: 442930Mi
    ephemeral-storage: 198287Mi
    pods: "110"
    nvidia.com/gpu: "4"
  allocatable:
    cpu: 63260m
    memory: 440580Mi
    ephemeral-storage: 178458Mi
    pods: "110"
    nvidia.com/gpu: "4"
  nodeInfo:
    kubeletVersion: v1.36.0
