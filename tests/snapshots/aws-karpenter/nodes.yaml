apiVersion: v1
kind: Node
metadata:
  name: cpu
  labels:
    flyte-fleet/pool: cpu
    flyte-fleet/role: task
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: cpu
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m6i.8xlarge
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
    cpu: "32"
    memory: 126939Mi
    ephemeral-storage: 102323Mi
    pods: "234"
  allocatable:
    cpu: 31850m
    memory: 118312Mi
    ephemeral-storage: 91066Mi
    pods: "234"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: cpu-spot
  labels:
    flyte-fleet/capacity: spot
    flyte-fleet/pool: cpu-spot
    flyte-fleet/role: task
    karpenter.sh/capacity-type: spot
    karpenter.sh/nodepool: cpu-spot
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu-spot
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m6i.8xlarge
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
    cpu: "32"
    memory: 126939Mi
    ephemeral-storage: 102323Mi
    pods: "234"
  allocatable:
    cpu: 31850m
    memory: 118312Mi
    ephemeral-storage: 91066Mi
    pods: "234"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: h100
  labels:
    flyte-fleet/accelerator: nvidia-h100
    flyte-fleet/fabric: efa
    flyte-fleet/pool: h100
    flyte-fleet/role: task
    k8s.amazonaws.com/accelerator: nvidia-h100
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: h100
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: h100
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: p5.48xlarge
    nvidia.com/gpu.present: "true"
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
  annotations:
    flyte-fleet/cluster-kind: eks
    flyte-fleet/zones: us-east-1a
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
    ephemeral-storage: 28991411Mi
    pods: "100"
    vpc.amazonaws.com/efa: "32"
    hugepages-2Mi: 10256Mi
    nvidia.com/gpu: "8"
  allocatable:
    cpu: 191450m
    memory: 1938410Mi
    ephemeral-storage: 26091245Mi
    pods: "100"
    vpc.amazonaws.com/efa: "32"
    hugepages-2Mi: 10256Mi
    nvidia.com/gpu: "8"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: l4
  labels:
    flyte-fleet/accelerator: nvidia-l4
    flyte-fleet/pool: l4
    flyte-fleet/role: task
    k8s.amazonaws.com/accelerator: nvidia-l4
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: l4
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: l4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g6.2xlarge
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
    value: nvidia-l4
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
    memory: 29317Mi
    ephemeral-storage: 183226Mi
    pods: "58"
    nvidia.com/gpu: "1"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: l4-x4
  labels:
    flyte-fleet/accelerator: nvidia-l4
    flyte-fleet/pool: l4-x4
    flyte-fleet/role: task
    k8s.amazonaws.com/accelerator: nvidia-l4
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: l4-x4
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: l4-x4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g6.12xlarge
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
    value: nvidia-l4
    effect: NoSchedule
status:
  capacity:
    cpu: "48"
    memory: 190509Mi
    ephemeral-storage: 204723Mi
    pods: "234"
    nvidia.com/gpu: "4"
  allocatable:
    cpu: 47810m
    memory: 178933Mi
    ephemeral-storage: 183226Mi
    pods: "234"
    nvidia.com/gpu: "4"
  nodeInfo:
    kubeletVersion: v1.36.0
