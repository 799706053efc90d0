apiVersion: v1
kind: Node
metadata:
  name: h100
  labels:
    cloud.google.com/gke-accelerator: nvidia-h100-80gb
    cloud.google.com/gke-accelerator-count: "8"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: h100
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: a3-edgegpu-8g
    topology.kubernetes.io/region: us-central1
  annotations:
    flyte-fleet/cluster-kind: gke-autopilot
spec:
  taints:
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
  - key: cloud.google.com/gke-accelerator
    value: nvidia-h100-80gb
    effect: NoSchedule
status:
  capacity:
    cpu: "208"
    memory: 1884859Mi
    ephemeral-storage: 197318Mi
    pods: "110"
    nvidia.com/gpu: "8"
  allocatable:
    cpu: 207410m
    memory: 1839660Mi
    ephemeral-storage: 99762Mi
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
    cloud.google.com/gke-accelerator-count: "8"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: l4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: g2-standard-96
    topology.kubernetes.io/region: us-central1
  annotations:
    flyte-fleet/cluster-kind: gke-autopilot
spec:
  taints:
  - key: nvidia.com/gpu
    value: present
    effect: NoSchedule
  - key: cloud.google.com/gke-accelerator
    value: nvidia-l4
    effect: NoSchedule
status:
  capacity:
    cpu: "96"
    memory: 386542Mi
    ephemeral-storage: 197318Mi
    pods: "110"
    nvidia.com/gpu: "8"
  allocatable:
    cpu: 95690m
    memory: 371817Mi
    ephemeral-storage: 99762Mi
    pods: "110"
    nvidia.com/gpu: "8"
  nodeInfo:
    kubeletVersion: v1.36.0
