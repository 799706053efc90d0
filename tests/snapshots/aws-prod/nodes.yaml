apiVersion: v1
kind: Node
metadata:
  name: a10g
  labels:
    eks.amazonaws.com/capacityType: ON_DEMAND
    eks.amazonaws.com/nodegroup: a10g-qo6wpt
    flyte-fleet/accelerator: nvidia-a10g
    flyte-fleet/pool: a10g
    flyte-fleet/role: task
    k8s.amazonaws.com/accelerator: nvidia-a10g
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: a10g
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g5.2xlarge
    nvidia.com/gpu.present: "true"
    topology.kubernetes.io/region: us-east-1
  annotations:
    flyte-fleet/cluster-kind: eks
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-a10g
    effect: NoSchedule
status:
  capacity:
    cpu: "8"
    memory: 31584Mi
    ephemeral-storage: 204723Mi
    pods: "58"
    nvidia.com/gpu: "1"
  allocatable:
    cpu: 7910m
    memory: 30591Mi
    ephemeral-storage: 183226Mi
    pods: "58"
    nvidia.com/gpu: "1"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: a10g-spot
  labels:
    eks.amazonaws.com/capacityType: SPOT
    eks.amazonaws.com/nodegroup: a10g-spot-bjuxcz
    flyte-fleet/accelerator: nvidia-a10g
    flyte-fleet/capacity: spot
    flyte-fleet/pool: a10g-spot
    flyte-fleet/role: task
    k8s.amazonaws.com/accelerator: nvidia-a10g
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: a10g-spot
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g5.2xlarge
    nvidia.com/gpu.present: "true"
    topology.kubernetes.io/region: us-east-1
  annotations:
    flyte-fleet/cluster-kind: eks
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-a10g
    effect: NoSchedule
  - key: flyte-fleet/capacity
    value: spot
    effect: NoSchedule
status:
  capacity:
    cpu: "8"
    memory: 31584Mi
    ephemeral-storage: 204723Mi
    pods: "58"
    nvidia.com/gpu: "1"
  allocatable:
    cpu: 7910m
    memory: 30591Mi
    ephemeral-storage: 183226Mi
    pods: "58"
    nvidia.com/gpu: "1"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: a10g-x4
  labels:
    eks.amazonaws.com/capacityType: ON_DEMAND
    eks.amazonaws.com/nodegroup: a10g-x4-ac7a3q
    flyte-fleet/accelerator: nvidia-a10g
    flyte-fleet/pool: a10g-x4
    flyte-fleet/role: task
    k8s.amazonaws.com/accelerator: nvidia-a10g
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: a10g-x4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g5.12xlarge
    nvidia.com/gpu.present: "true"
    topology.kubernetes.io/region: us-east-1
  annotations:
    flyte-fleet/cluster-kind: eks
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-a10g
    effect: NoSchedule
status:
  capacity:
    cpu: "48"
    memory: 190509Mi
    ephemeral-storage: 204723Mi
    pods: "250"
    nvidia.com/gpu: "4"
  allocatable:
    cpu: 47810m
    memory: 182047Mi
    ephemeral-storage: 183226Mi
    pods: "250"
    nvidia.com/gpu: "4"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: cpu
  labels:
    eks.amazonaws.com/capacityType: ON_DEMAND
    eks.amazonaws.com/nodegroup: cpu-24ycmh
    flyte-fleet/pool: cpu
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m6i.4xlarge
    topology.kubernetes.io/region: us-east-1
  annotations:
    flyte-fleet/cluster-kind: eks
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
status:
  capacity:
    cpu: "16"
    memory: 63369Mi
    ephemeral-storage: 102323Mi
    pods: "110"
  allocatable:
    cpu: 15890m
    memory: 60440Mi
    ephemeral-storage: 91066Mi
    pods: "110"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: cpu-spot
  labels:
    eks.amazonaws.com/capacityType: SPOT
    eks.amazonaws.com/nodegroup: cpu-spot-tbcsaa
    flyte-fleet/capacity: spot
    flyte-fleet/pool: cpu-spot
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu-spot
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m6i.4xlarge
    topology.kubernetes.io/region: us-east-1
  annotations:
    flyte-fleet/cluster-kind: eks
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: flyte-fleet/capacity
    value: spot
    effect: NoSchedule
status:
  capacity:
    cpu: "16"
    memory: 63369Mi
    ephemeral-storage: 102323Mi
    pods: "110"
  allocatable:
    cpu: 15890m
    memory: 60440Mi
    ephemeral-storage: 91066Mi
    pods: "110"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: h100
  labels:
    eks.amazonaws.com/capacityType: ON_DEMAND
    eks.amazonaws.com/nodegroup: h100-ymnkqs
    flyte-fleet/accelerator: nvidia-h100
    flyte-fleet/pool: h100
    flyte-fleet/role: task
    k8s.amazonaws.com/accelerator: nvidia-h100
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: h100
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: p5.48xlarge
    nvidia.com/gpu.present: "true"
    topology.kubernetes.io/region: us-east-1
  annotations:
    flyte-fleet/cluster-kind: eks
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-h100
    effect: NoSchedule
  - key: flyte-fleet/opt-in
    value: h100
    effect: NoSchedule
status:
  capacity:
    cpu: "192"
    memory: 2034037Mi
    ephemeral-storage: 511923Mi
    pods: "100"
    nvidia.com/gpu: "8"
  allocatable:
    cpu: 191450m
    memory: 2032582Mi
    ephemeral-storage: 459706Mi
    pods: "100"
    nvidia.com/gpu: "8"
  nodeInfo:
    kubeletVersion: v1.36.0
