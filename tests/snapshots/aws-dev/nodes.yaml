apiVersion: v1
kind: Node
metadata:
  name: cpu
  labels:
    eks.amazonaws.com/capacityType: ON_DEMAND
    eks.amazonaws.com/nodegroup: cpu-txayhl
    flyte-fleet/pool: cpu
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m6i.2xlarge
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
    cpu: "8"
    memory: 31584Mi
    ephemeral-storage: 102323Mi
    pods: "58"
  allocatable:
    cpu: 7910m
    memory: 30591Mi
    ephemeral-storage: 91066Mi
    pods: "58"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: cpu-spot
  labels:
    eks.amazonaws.com/capacityType: SPOT
    eks.amazonaws.com/nodegroup: cpu-spot-i4xoht
    flyte-fleet/capacity: spot
    flyte-fleet/pool: cpu-spot
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu-spot
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m6i.2xlarge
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
    cpu: "8"
    memory: 31584Mi
    ephemeral-storage: 102323Mi
    pods: "58"
  allocatable:
    cpu: 7910m
    memory: 30591Mi
    ephemeral-storage: 91066Mi
    pods: "58"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: l4-shared
  labels:
    eks.amazonaws.com/capacityType: ON_DEMAND
    eks.amazonaws.com/nodegroup: l4-shared-5kvkgp
    flyte-fleet/accelerator: nvidia-l4-shared
    flyte-fleet/pool: l4-shared
    flyte-fleet/role: task
    k8s.amazonaws.com/accelerator: nvidia-l4-shared
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: l4-shared
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g6.4xlarge
    nvidia.com/device-plugin.config: time-slices-4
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
    value: nvidia-l4-shared
    effect: NoSchedule
status:
  capacity:
    cpu: "16"
    memory: 63369Mi
    ephemeral-storage: 204723Mi
    pods: "110"
    nvidia.com/gpu: "4"
  allocatable:
    cpu: 15890m
    memory: 60440Mi
    ephemeral-storage: 183226Mi
    pods: "110"
    nvidia.com/gpu: "4"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: t4
  labels:
    eks.amazonaws.com/capacityType: ON_DEMAND
    eks.amazonaws.com/nodegroup: t4-snmy35
    flyte-fleet/accelerator: nvidia-tesla-t4
    flyte-fleet/pool: t4
    flyte-fleet/role: task
    k8s.amazonaws.com/accelerator: nvidia-tesla-t4
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: t4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g4dn.2xlarge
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
    value: nvidia-tesla-t4
    effect: NoSchedule
status:
  capacity:
    cpu: "8"
    memory: 31584Mi
    ephemeral-storage: 204723Mi
    pods: "29"
    nvidia.com/gpu: "1"
  allocatable:
    cpu: 7910m
    memory: 30910Mi
    ephemeral-storage: 183226Mi
    pods: "29"
    nvidia.com/gpu: "1"
  nodeInfo:
    kubeletVersion: v1.36.0
