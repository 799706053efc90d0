apiVersion: v1
kind: Node
metadata:
  name: cpu
  labels:
    cloud.google.com/gke-nodepool: cpu-z24nog
    cloud.google.com/machine-family: e2
    flyte-fleet/pool: cpu
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: e2-standard-8
    topology.kubernetes.io/region: us-central1
    topology.kubernetes.io/zone: us-central1-a
  annotations:
    flyte-fleet/cluster-kind: gke
    flyte-fleet/zones: us-central1-a
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
status:
  capacity:
    cpu: "8"
    memory: 32101Mi
    ephemeral-storage: 96519Mi
    pods: "110"
  allocatable:
    cpu: 7910m
    memory: 28394Mi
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
    cloud.google.com/gke-nodepool: cpu-spot-cvm5su
    cloud.google.com/gke-provisioning: spot
    cloud.google.com/gke-spot: "true"
    cloud.google.com/machine-family: e2
    flyte-fleet/capacity: spot
    flyte-fleet/pool: cpu-spot
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: cpu-spot
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: e2-standard-8
    topology.kubernetes.io/region: us-central1
    topology.kubernetes.io/zone: us-central1-a
  annotations:
    flyte-fleet/cluster-kind: gke
    flyte-fleet/zones: us-central1-a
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
    memory: 32101Mi
    ephemeral-storage: 96519Mi
    pods: "110"
  allocatable:
    cpu: 7910m
    memory: 28394Mi
    ephemeral-storage: 44883Mi
    pods: "110"
  nodeInfo:
    kubeletVersion: v1.36.0
---
apiVersion: v1
kind: Node
metadata:
  name: l4-shared
  labels:
    cloud.google.com/gke-accelerator: nvidia-l4
    cloud.google.com/gke-gpu-sharing-strategy: time-sharing
    cloud.google.com/gke-max-shared-clients-per-gpu: "4"
    cloud.google.com/gke-nodepool: l4-shared-cuk4n6
    cloud.google.com/machine-family: g2
    flyte-fleet/accelerator: nvidia-l4-shared
    flyte-fleet/pool: l4-shared
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: l4-shared
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g2-standard-16
    topology.kubernetes.io/region: us-central1
    topology.kubernetes.io/zone: us-central1-a
  annotations:
    flyte-fleet/cluster-kind: gke
    flyte-fleet/zones: us-central1-a
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-l4-shared
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
status:
  capacity:
    cpu: "16"
    memory: 64323Mi
    ephemeral-storage: 197318Mi
    pods: "110"
    nvidia.com/gpu: "4"
  allocatable:
    cpu: 15890m
    memory: 58650Mi
    ephemeral-storage: 99762Mi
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
    cloud.google.com/gke-accelerator: nvidia-tesla-t4
    cloud.google.com/gke-nodepool: t4-dkqg6g
    cloud.google.com/machine-family: n1
    flyte-fleet/accelerator: nvidia-tesla-t4
    flyte-fleet/pool: t4
    flyte-fleet/role: task
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: t4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: n1-standard-8
    topology.kubernetes.io/region: us-central1
    topology.kubernetes.io/zone: us-central1-a
  annotations:
    flyte-fleet/cluster-kind: gke
    flyte-fleet/zones: us-central1-a
spec:
  taints:
  - key: flyte-fleet/role
    value: task
    effect: NoSchedule
  - key: flyte-fleet/accelerator
    value: nvidia-tesla-t4
    effect: NoSchedule
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
status:
  capacity:
    cpu: "8"
    memory: 30088Mi
    ephemeral-storage: 197318Mi
    pods: "110"
    nvidia.com/gpu: "1"
  allocatable:
    cpu: 7910m
    memory: 26504Mi
    ephemeral-storage: 99762Mi
    pods: "110"
    nvidia.com/gpu: "1"
  nodeInfo:
    kubeletVersion: v1.36.0
