apiVersion: v1
kind: Node
metadata:
  name: a100-mig
  labels:
    cloud.google.com/gke-accelerator: nvidia-tesla-a100
    cloud.google.com/gke-gpu-partition-size: 2g.10gb
    cloud.google.com/gke-nodepool: a100-mig-kmlwhh
    cloud.google.com/machine-family: a2
    flyte-fleet/accelerator: nvidia-tesla-a100
    flyte-fleet/partition: 2g.10gb
    flyte-fleet/pool: a100-mig
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: a100-mig
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: a2-highgpu-1g
    topology.kubernetes.io/region: us-central1
    topology.kubernetes.io/zone: us-central1-a
  annotations:
    flyte-fleet/cluster-kind: gke
    flyte-fleet/zones: us-central1-a,us-central1-c
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-tesla-a100
    effect: NoSchedule
  - key: flyte-fleet/partition
    value: 2g.10gb
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
status:
  capacity:
    cpu: "12"
    memory: 85469Mi
    ephemeral-storage: 197318Mi
    pods: "110"
    nvidia.com/gpu: "3"
  allocatable:
    cpu: 11900m
    memory: 78506Mi
    ephemeral-storage: 99762Mi
    pods: "110"
    nvidia.com/gpu: "3"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: cpu
  labels:
    cloud.google.com/gke-nodepool: cpu-xauj5y
    cloud.google.com/machine-family: n2
    flyte-fleet/pool: cpu
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: n2-standard-16
    topology.kubernetes.io/region: us-central1
    topology.kubernetes.io/zone: us-central1-a
  annotations:
    flyte-fleet/cluster-kind: gke
    flyte-fleet/zones: us-central1-a,us-central1-c
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
status:
  capacity:
    cpu: "16"
    memory: 64323Mi
    ephemeral-storage: 96519Mi
    pods: "110"
  allocatable:
    cpu: 15890m
    memory: 58650Mi
    ephemeral-storage: 44883Mi
    pods: "110"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: cpu-spot
  labels:
    cloud.google.com/gke-nodepool: cpu-spot-vxuwsu
    cloud.google.com/gke-provisioning: spot
    cloud.google.com/gke-spot: "true"
    cloud.google.com/machine-family: n2
    flyte-fleet/capacity: spot
    flyte-fleet/pool: cpu-spot
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu-spot
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: n2-standard-16
    topology.kubernetes.io/region: us-central1
    topology.kubernetes.io/zone: us-central1-a
  annotations:
    flyte-fleet/cluster-kind: gke
    flyte-fleet/zones: us-central1-a,us-central1-c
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
    memory: 64323Mi
    ephemeral-storage: 96519Mi
    pods: "110"
  allocatable:
    cpu: 15890m
    memory: 58650Mi
    ephemeral-storage: 44883Mi
    pods: "110"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: h100
  labels:
    cloud.google.com/gke-accelerator: nvidia-h100-80gb
    cloud.google.com/gke-nodepool: h100-iyf54t
    cloud.google.com/machine-family: a3
    flyte-fleet/accelerator: nvidia-h100
    flyte-fleet/pool: h100
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: h100
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: a3-highgpu-8g
    topology.kubernetes.io/region: us-central1
    topology.kubernetes.io/zone: us-central1-a
  annotations:
    flyte-fleet/cluster-kind: gke
    flyte-fleet/zones: us-central1-a,us-central1-c
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-h100
    effect: NoSchedule
  - key: flyte-fleet/opt-in
    value: h100
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
status:
  capacity:
    cpu: "208"
    memory: 1884859Mi
    ephemeral-storage: 6092328Mi
    pods: "110"
    nvidia.com/gpu: "8"
  allocatable:
    cpu: 207410m
    memory: 1839660Mi
    ephemeral-storage: 5380695Mi
    pods: "110"
    nvidia.com/gpu: "8"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: l4
  labels:
    cloud.google.com/gke-accelerator: nvidia-l4
    cloud.google.com/gke-nodepool: l4-kj543v
    cloud.google.com/machine-family: g2
    flyte-fleet/accelerator: nvidia-l4
    flyte-fleet/pool: l4
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: l4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g2-standard-8
    topology.kubernetes.io/region: us-central1
    topology.kubernetes.io/zone: us-central1-a
  annotations:
    flyte-fleet/cluster-kind: gke
    flyte-fleet/zones: us-central1-a,us-central1-c
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-l4
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
status:
  capacity:
    cpu: "8"
    memory: 32101Mi
    ephemeral-storage: 197318Mi
    pods: "110"
    nvidia.com/gpu: "1"
  allocatable:
    cpu: 7910m
    memory: 28394Mi
    ephemeral-storage: 99762Mi
    pods: "110"
    nvidia.com/gpu: "1"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: l4-x4
  labels:
    cloud.google.com/gke-accelerator: nvidia-l4
    cloud.google.com/gke-nodepool: l4-x4-ifb53k
    cloud.google.com/machine-family: g2
    flyte-fleet/accelerator: nvidia-l4
    flyte-fleet/pool: l4-x4
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: l4-x4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g2-standard-48
    topology.kubernetes.io/region: us-central1
    topology.kubernetes.io/zone: us-central1-a
  annotations:
    flyte-fleet/cluster-kind: gke
    flyte-fleet/zones: us-central1-a,us-central1-c
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-l4
    effect: NoSchedule
  - key: dedicated
    value: flyte
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
status:
  capacity:
    cpu: "48"
    memory: 193211Mi
    ephemeral-storage: 197318Mi
    pods: "110"
    nvidia.com/gpu: "4"
  allocatable:
    cpu: 47810m
    memory: 182418Mi
    ephemeral-storage: 99762Mi
    pods: "110"
    nvidia.com/gpu: "4"
  nodeInfo:
    kubeletVersion: v1.36.0
