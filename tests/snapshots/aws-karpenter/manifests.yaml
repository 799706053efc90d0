apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: flyte-fleet-device-plugin
  namespace: kube-system
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
  annotations:
    pulumi.com/skipAwait: "true"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: flyte-fleet-device-plugin
  updateStrategy:
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: flyte-fleet-device-plugin
    spec:
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: flyte-fleet/pool
                operator: Exists
              - key: flyte-fleet/accelerator
                operator: Exists
              - key: nvidia.com/device-plugin.config
                operator: DoesNotExist
              - key: flyte-fleet/partition
                operator: DoesNotExist
      tolerations:
      - operator: Exists
      containers:
      - name: device-plugin
        image: nvcr.io/nvidia/k8s-device-plugin:v0.19.3
        env:
        - name: MOFED_ENABLED
          value: "false"
        resources:
          requests:
            cpu: 10m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - name: sockets
          mountPath: /var/lib/kubelet/device-plugins
      volumes:
      - name: sockets
        hostPath:
          path: /var/lib/kubelet/device-plugins
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: flyte-fleet-efa-plugin
  namespace: kube-system
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
  annotations:
    pulumi.com/skipAwait: "true"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: flyte-fleet-efa-plugin
  updateStrategy:
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: flyte-fleet-efa-plugin
    spec:
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      hostNetwork: true
      nodeSelector:
        flyte-fleet/fabric: efa
      tolerations:
      - operator: Exists
      containers:
      - name: efa-plugin
        image: 602401143452.dkr.ecr.us-east-1.amazonaws.com/eks/aws-efa-k8s-device-plugin:v0.5.20
        resources:
          requests:
            cpu: 10m
            memory: 20Mi
        securityContext:
          privileged: true
          runAsUser: 0
        volumeMounts:
        - name: sockets
          mountPath: /var/lib/kubelet/device-plugins
        - name: devices
          mountPath: /dev/infiniband
      volumes:
      - name: sockets
        hostPath:
          path: /var/lib/kubelet/device-plugins
      - name: devices
        hostPath:
          path: /dev/infiniband
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: flyte-fleet-fail-fast
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  policyName: flyte-fleet-fail-fast-dee00443
  validationActions:
  - Deny
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: cpu
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  amiSelectorTerms:
  - alias: al2023@latest
  role: ml-train-nodes
  subnetSelectorTerms:
  - id: subnet-0a1b2c3d4e5f60001
  - id: subnet-0a1b2c3d4e5f60002
  securityGroupSelectorTerms:
  - tags:
      aws:eks:cluster-name: ml-train
  blockDeviceMappings:
  - deviceName: /dev/xvda
    rootVolume: true
    ebs:
      volumeSize: 100Gi
      volumeType: gp3
      encrypted: true
      deleteOnTermination: true
  metadataOptions:
    httpEndpoint: enabled
    httpTokens: required
    httpPutResponseHopLimit: 1
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: cpu
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  template:
    metadata:
      labels:
        flyte-fleet/pool: cpu
        flyte-fleet/role: task
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: cpu
      requirements:
      - key: node.kubernetes.io/instance-type
        operator: In
        values:
        - m6i.2xlarge
        - m6i.4xlarge
        - m6i.8xlarge
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
      - key: kubernetes.io/os
        operator: In
        values:
        - linux
      - key: karpenter.sh/capacity-type
        operator: In
        values:
        - on-demand
      - key: eks.amazonaws.com/nodegroup
        operator: DoesNotExist
      - key: alpha.eksctl.io/nodegroup-name
        operator: DoesNotExist
      taints:
      - key: flyte-fleet/role
        value: task
        effect: NoSchedule
      expireAfter: Never
  limits:
    nodes: "20"
    cpu: "640"
  weight: 61
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 10m
    budgets:
    - nodes: "0"
      reasons:
      - Drifted
      - Underutilized
    - nodes: 100%
      reasons:
      - Empty
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: cpu-spot
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  amiSelectorTerms:
  - alias: al2023@latest
  role: ml-train-nodes
  subnetSelectorTerms:
  - id: subnet-0a1b2c3d4e5f60001
  - id: subnet-0a1b2c3d4e5f60002
  securityGroupSelectorTerms:
  - tags:
      aws:eks:cluster-name: ml-train
  blockDeviceMappings:
  - deviceName: /dev/xvda
    rootVolume: true
    ebs:
      volumeSize: 100Gi
      volumeType: gp3
      encrypted: true
      deleteOnTermination: true
  metadataOptions:
    httpEndpoint: enabled
    httpTokens: required
    httpPutResponseHopLimit: 1
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: cpu-spot
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  template:
    metadata:
      labels:
        flyte-fleet/capacity: spot
        flyte-fleet/pool: cpu-spot
        flyte-fleet/role: task
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: cpu-spot
      requirements:
      - key: node.kubernetes.io/instance-type
        operator: In
        values:
        - m6a.4xlarge
        - m6i.4xlarge
        - m6i.8xlarge
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
      - key: kubernetes.io/os
        operator: In
        values:
        - linux
      - key: karpenter.sh/capacity-type
        operator: In
        values:
        - spot
      - key: eks.amazonaws.com/nodegroup
        operator: DoesNotExist
      - key: alpha.eksctl.io/nodegroup-name
        operator: DoesNotExist
      taints:
      - key: flyte-fleet/role
        value: task
        effect: NoSchedule
      - key: flyte-fleet/capacity
        value: spot
        effect: NoSchedule
      expireAfter: Never
  limits:
    nodes: "40"
    cpu: "1280"
  weight: 62
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 10m
    budgets:
    - nodes: "0"
      reasons:
      - Drifted
      - Underutilized
    - nodes: 100%
      reasons:
      - Empty
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: h100
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  amiSelectorTerms:
  - alias: al2023@latest
  role: ml-train-nodes
  subnetSelectorTerms:
  - id: subnet-0a1b2c3d4e5f60001
  - id: subnet-0a1b2c3d4e5f60002
  securityGroupSelectorTerms:
  - tags:
      aws:eks:cluster-name: ml-train
  - tags:
      flyte-fleet/cluster: ml-train
      flyte-fleet/fabric: h100
  blockDeviceMappings:
  - deviceName: /dev/xvda
    rootVolume: true
    ebs:
      volumeSize: 200Gi
      volumeType: gp3
      encrypted: true
      deleteOnTermination: true
  metadataOptions:
    httpEndpoint: enabled
    httpTokens: required
    httpPutResponseHopLimit: 1
  instanceStorePolicy: RAID0
  networkInterfaces:
  - networkCardIndex: 0
    deviceIndex: 0
    interfaceType: interface
  - networkCardIndex: 0
    deviceIndex: 1
    interfaceType: efa-only
  - networkCardIndex: 1
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 2
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 3
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 4
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 5
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 6
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 7
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 8
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 9
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 10
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 11
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 12
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 13
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 14
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 15
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 16
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 17
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 18
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 19
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 20
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 21
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 22
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 23
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 24
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 25
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 26
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 27
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 28
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 29
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 30
    deviceIndex: 0
    interfaceType: efa-only
  - networkCardIndex: 31
    deviceIndex: 0
    interfaceType: efa-only
  placementGroupSelector:
    name: flyte-fleet-ml-train-h100-us-east-1a
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: h100
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  template:
    metadata:
      labels:
        flyte-fleet/accelerator: nvidia-h100
        flyte-fleet/fabric: efa
        flyte-fleet/pool: h100
        flyte-fleet/role: task
        k8s.amazonaws.com/accelerator: nvidia-h100
        nvidia.com/gpu.present: "true"
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: h100
      requirements:
      - key: node.kubernetes.io/instance-type
        operator: In
        values:
        - p5.48xlarge
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
      - key: kubernetes.io/os
        operator: In
        values:
        - linux
      - key: karpenter.sh/capacity-type
        operator: In
        values:
        - on-demand
      - key: topology.kubernetes.io/zone
        operator: In
        values:
        - us-east-1a
      - key: eks.amazonaws.com/nodegroup
        operator: DoesNotExist
      - key: alpha.eksctl.io/nodegroup-name
        operator: DoesNotExist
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
      expireAfter: Never
  limits:
    nodes: "4"
    cpu: "768"
  weight: 97
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 10m
    budgets:
    - nodes: "0"
      reasons:
      - Drifted
      - Underutilized
    - nodes: 100%
      reasons:
      - Empty
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: l4
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  amiSelectorTerms:
  - alias: al2023@latest
  role: ml-train-nodes
  subnetSelectorTerms:
  - id: subnet-0a1b2c3d4e5f60001
  - id: subnet-0a1b2c3d4e5f60002
  securityGroupSelectorTerms:
  - tags:
      aws:eks:cluster-name: ml-train
  blockDeviceMappings:
  - deviceName: /dev/xvda
    rootVolume: true
    ebs:
      volumeSize: 200Gi
      volumeType: gp3
      encrypted: true
      deleteOnTermination: true
      throughput: 600
  metadataOptions:
    httpEndpoint: enabled
    httpTokens: required
    httpPutResponseHopLimit: 1
  userData: |
    MIME-Version: 1.0
    Content-Type: multipart/mixed; boundary="flyte-fleet"

    --flyte-fleet
    Content-Type: application/node.eks.aws

    ---
    apiVersion: node.eks.aws/v1alpha1
    kind: NodeConfig
    spec:
      featureGates:
        FastImagePull: true

    --flyte-fleet--
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: l4
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  template:
    metadata:
      labels:
        flyte-fleet/accelerator: nvidia-l4
        flyte-fleet/pool: l4
        flyte-fleet/role: task
        k8s.amazonaws.com/accelerator: nvidia-l4
        nvidia.com/gpu.present: "true"
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: l4
      requirements:
      - key: node.kubernetes.io/instance-type
        operator: In
        values:
        - g6.2xlarge
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
      - key: kubernetes.io/os
        operator: In
        values:
        - linux
      - key: karpenter.sh/capacity-type
        operator: In
        values:
        - on-demand
      - key: eks.amazonaws.com/nodegroup
        operator: DoesNotExist
      - key: alpha.eksctl.io/nodegroup-name
        operator: DoesNotExist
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
      expireAfter: Never
  limits:
    nodes: "8"
    cpu: "64"
  weight: 97
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 10m
    budgets:
    - nodes: "0"
      reasons:
      - Drifted
      - Underutilized
    - nodes: 100%
      reasons:
      - Empty
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: l4-x4
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  amiSelectorTerms:
  - alias: al2023@latest
  role: ml-train-nodes
  subnetSelectorTerms:
  - id: subnet-0a1b2c3d4e5f60001
  - id: subnet-0a1b2c3d4e5f60002
  securityGroupSelectorTerms:
  - tags:
      aws:eks:cluster-name: ml-train
  blockDeviceMappings:
  - deviceName: /dev/xvda
    rootVolume: true
    ebs:
      volumeSize: 200Gi
      volumeType: gp3
      encrypted: true
      deleteOnTermination: true
  metadataOptions:
    httpEndpoint: enabled
    httpTokens: required
    httpPutResponseHopLimit: 1
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: l4-x4
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  template:
    metadata:
      labels:
        flyte-fleet/accelerator: nvidia-l4
        flyte-fleet/pool: l4-x4
        flyte-fleet/role: task
        k8s.amazonaws.com/accelerator: nvidia-l4
        nvidia.com/gpu.present: "true"
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: l4-x4
      requirements:
      - key: node.kubernetes.io/instance-type
        operator: In
        values:
        - g6.12xlarge
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
      - key: kubernetes.io/os
        operator: In
        values:
        - linux
      - key: karpenter.sh/capacity-type
        operator: In
        values:
        - on-demand
      - key: eks.amazonaws.com/nodegroup
        operator: DoesNotExist
      - key: alpha.eksctl.io/nodegroup-name
        operator: DoesNotExist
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
      expireAfter: Never
  limits:
    nodes: "2"
    cpu: "96"
  weight: 85
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 10m
    budgets:
    - nodes: "0"
      reasons:
      - Drifted
      - Underutilized
    - nodes: 100%
      reasons:
      - Empty
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: cpu
  namespace: flyte
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
template:
  spec:
    containers:
    - name: noop
      image: registry.k8s.io/pause:3.10
    nodeSelector:
      flyte-fleet/pool: cpu
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: cpu-spot
  namespace: flyte
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
template:
  spec:
    containers:
    - name: noop
      image: registry.k8s.io/pause:3.10
    nodeSelector:
      flyte-fleet/pool: cpu-spot
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: h100
  namespace: flyte
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
template:
  spec:
    volumes:
    - emptyDir:
        medium: Memory
      name: flyte-fleet-shared-memory
    containers:
    - image: registry.k8s.io/pause:3.10
      name: primary
      resources:
        limits:
          vpc.amazonaws.com/efa: "32"
        requests:
          vpc.amazonaws.com/efa: "32"
      volumeMounts:
      - mountPath: /dev/shm/
        name: flyte-fleet-shared-memory
    nodeSelector:
      flyte-fleet/pool: h100
    tolerations:
    - key: flyte-fleet/accelerator
      operator: Equal
      value: nvidia-h100
      effect: NoSchedule
    - key: flyte-fleet/opt-in
      operator: Equal
      value: h100
      effect: NoSchedule
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: l4
  namespace: flyte
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
template:
  spec:
    containers:
    - name: noop
      image: registry.k8s.io/pause:3.10
    nodeSelector:
      flyte-fleet/pool: l4
    tolerations:
    - key: flyte-fleet/accelerator
      operator: Equal
      value: nvidia-l4
      effect: NoSchedule
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: l4-x4
  namespace: flyte
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
template:
  spec:
    containers:
    - name: noop
      image: registry.k8s.io/pause:3.10
    nodeSelector:
      flyte-fleet/pool: l4-x4
    tolerations:
    - key: flyte-fleet/accelerator
      operator: Equal
      value: nvidia-l4
      effect: NoSchedule
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: flyte-fleet-routing
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
  annotations:
    flyte-fleet/policy-version: "2"
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
  matchConditions:
  - name: is-a-task
    expression: |-
      (object.spec.?tolerations.orValue([]).exists(t,
        t.?key.orValue('') == 'flyte-fleet/role' && t.?value.orValue('') == 'task')
        || 'sparkoperator.k8s.io/launched-by-spark-operator' in object.metadata.?labels.orValue({}))
      && object.spec.?nodeName.orValue('') == ''
      && !object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')
  variables:
  - name: keys
    expression: '["flyte-fleet/pool"]'
  - name: names
    expression: '["cpu", "cpu-spot", "h100", "l4", "l4-x4"]'
  - name: key_of
    expression: '[0, 0, 0, 0, 0]'
  - name: rooms
    expression: '[[0.0, 31.15, 122799783936.0, 92268396544.0], [0.0, 31.15, 122799783936.0, 92268396544.0], [8.0, 190.75,
      1985472364544.0, 26749584801792.0], [1.0, 7.21, 29066526720.0, 186757677056.0], [4.0, 47.11, 186365509632.0, 186757677056.0]]'
  - name: taints
    expression: '[[], [], [], [], []]'
  - name: rules
    expression: '[[4, 3]]'
  - name: gpu_pools
    expression: '[2, 3, 4]'
  - name: open_keys
    expression: '["flyte-fleet/role", "flyte-fleet/accelerator", "flyte-fleet/partition", "flyte-fleet/capacity", "topology.kubernetes.io/zone"]'
  - name: spot
    expression: '["flyte-fleet/capacity", "spot"]'
  - name: gpu_taints
    expression: '["flyte-fleet/accelerator=nvidia-l4:NoSchedule", "nvidia.com/gpu=present:NoSchedule"]'
  - name: measured
    expression: '[''nvidia.com/gpu'', ''cpu'', ''memory'', ''ephemeral-storage'']'
  - name: inits
    expression: object.spec.?initContainers.orValue([])
  - name: request
    expression: |-
      variables.measured.map(r,
        ([0.0] + variables.inits.filter(c, c.?restartPolicy.orValue('') == 'Always').map(c, quantity(string(c.?resources.?requests[?r].orValue('0'))).asApproximateFloat())).sum()
        + ([([0.0] + object.spec.containers.map(c, quantity(string(c.?resources.?requests[?r].orValue('0'))).asApproximateFloat())).sum()]
           + variables.inits.filter(c, c.?restartPolicy.orValue('') != 'Always').map(c, quantity(string(c.?resources.?requests[?r].orValue('0'))).asApproximateFloat())).max())
  - name: asked
    expression: variables.request.map(amount, amount - 0.0001)
  - name: selector
    expression: object.spec.?nodeSelector.orValue({})
  - name: terms
    expression: object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
  - name: preferred
    expression: object.spec.?affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.orValue([])
  - name: interruptible
    expression: object.spec.tolerations.exists(t, t.?key.orValue('') == 'flyte-fleet/capacity')
  - name: prefersSpot
    expression: |-
      variables.interruptible && size(variables.spot) > 0 && !variables.preferred.exists(p,
        p.?preference.?matchExpressions.orValue([]).exists(e, e.key == variables.spot[0]))
  - name: pinned
    expression: |-
      variables.terms.exists(t, size(t.?matchFields.orValue([])) > 0) || has(object.spec.resourceClaims)
      || (object.spec.containers + variables.inits).exists(c,
        c.?resources.?requests.orValue({}).exists(r, !(r in variables.measured)))
  - name: movable
    expression: |-
      !variables.pinned && !has(object.spec.overhead) && !has(object.spec.resources) && !has(object.spec.topologySpreadConstraints)
      && !object.spec.?affinity.?podAffinity.hasValue() && !object.spec.?affinity.?podAntiAffinity.hasValue()
      && variables.selector.all(k, k in variables.open_keys)
      && variables.terms.all(t, t.?matchExpressions.orValue([]).all(e, e.key in variables.open_keys || ('flyte-fleet.routed' in e.?values.orValue([]))))
  - name: added
    expression: |-
      variables.request[0] == 0.0 || object.spec.tolerations.exists(t,
        t.?key.orValue('') == 'nvidia.com/gpu' && t.?value.orValue('') == 'present')
      ? [] : variables.gpu_taints
  - name: tolerated
    expression: |-
      object.spec.tolerations.map(t, t.?key.orValue('') + '=' + t.?value.orValue('') + ':' + t.?effect.orValue(''))
      + variables.added
  - name: indexed
    expression: |-
      variables.tolerated.transformMapEntry(i, t, size(variables.tolerated) > 150
        ? !(t.split('=')[0] in variables.open_keys) : variables.tolerated.indexOf(t) == i, {t: true})
  - name: excluded
    expression: |-
      (variables.request[0] == 0.0 && !variables.pinned ? variables.gpu_pools : [])
      + (!variables.movable ? [] : [variables.asked].map(asked, [variables.rooms].map(rooms, [variables.taints].map(taints,
        (asked[0] > 0.0 ? variables.rules : variables.rules.filter(rule, rooms[rule[0]][0] == 0.0)).map(rule,
          rule.exists(q, q != rule[0] && asked[0] <= rooms[q][0] && asked[1] <= rooms[q][1] && asked[2] <= rooms[q][2] && asked[3] <= rooms[q][3]
            && taints[q].all(t, t in variables.indexed || t in variables.tolerated)),
          rule[0]))[0])[0])[0])
  - name: by_key
    expression: |-
      size(variables.keys) == 1 ? [variables.excluded]
      : variables.keys.transformList(k, key, variables.excluded.filter(p, variables.key_of[p] == k))
  - name: own
    expression: |-
      [variables.names].map(names, variables.by_key.transformList(k, pools,
        size(pools) > 0 || (k == 0 && size(variables.excluded) == 0),
        {'key': dyn(variables.keys[k]), 'operator': dyn('NotIn'),
          'values': dyn(['flyte-fleet.routed'] + pools.map(p, names[p]))}))[0]
  - name: routes
    expression: size(variables.excluded) > 0 || variables.terms.exists(t, t.?matchExpressions.orValue([]).exists(e, ('flyte-fleet.routed'
      in e.?values.orValue([]))))
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        !object.spec.?tolerations.orValue([]).exists(t,
          t.?key.orValue('') == 'flyte-fleet/role' && t.?value.orValue('') == 'task') ? [] :
        (!variables.routes && !variables.prefersSpot ? [] : (has(object.spec.affinity) ? [] : [JSONPatch{op: 'add', path: '/spec/affinity', value: {}}])
        + (object.spec.?affinity.?nodeAffinity.hasValue() ? []
          : [JSONPatch{op: 'add', path: '/spec/affinity/nodeAffinity', value: {}}]))
        + (!variables.routes ? [] : [JSONPatch{op: 'add', path: '/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution', value: {'nodeSelectorTerms':
            size(variables.terms) == 0 ? dyn([{'matchExpressions': variables.own}]) : dyn(variables.terms.map(t,
              !(size(t.?matchExpressions.orValue([])) + size(t.?matchFields.orValue([])) > 0) ? dyn(t) : dyn({
                'matchExpressions': dyn(t.?matchExpressions.orValue([]).filter(e, !('flyte-fleet.routed' in e.?values.orValue([]))) + variables.own),
                'matchFields': dyn(t.?matchFields.orValue([]))})))}}])
        + (size(variables.added) == 0 ? [] : [JSONPatch{op: 'add', path: '/spec/tolerations',
            value: object.spec.tolerations + variables.added.map(t, t.replace('=', ':').split(':')).map(t,
              {'key': t[0], 'operator': 'Equal', 'value': t[1], 'effect': t[2]})}])
        + (!variables.prefersSpot ? [] : [JSONPatch{op: 'add', path: '/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution',
          value: variables.preferred + [{'weight': dyn(100), 'preference': dyn({'matchExpressions': [
            {'key': dyn(variables.spot[0]), 'operator': dyn('In'), 'values': dyn([variables.spot[1]])}]})}]}])
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: flyte-fleet-routing
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  policyName: flyte-fleet-routing
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: flyte-fleet-fail-fast-dee00443
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - CREATE
      resources:
      - pods
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - '*'
      operations:
      - CREATE
      resources:
      - pytorchjobs
      - tfjobs
      - mpijobs
    - apiGroups:
      - ray.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      resources:
      - rayjobs
    - apiGroups:
      - sparkoperator.k8s.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      resources:
      - sparkapplications
    - apiGroups:
      - kubernetes.dask.org
      apiVersions:
      - '*'
      operations:
      - CREATE
      resources:
      - daskjobs
    - apiGroups:
      - jobset.x-k8s.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      resources:
      - jobsets
  matchConditions:
  - name: is-from-flyte
    expression: |-
      object.metadata.?ownerReferences.orValue([]).all(o, o.kind.lowerAscii() in ['flyteworkflow', 'taskaction'])
      && (request.kind.kind != 'Pod' || dyn(object).spec.?tolerations.orValue([]).exists(t,
        t.?key.orValue('') == 'flyte-fleet/role' && t.?value.orValue('') == 'task')
        && dyn(object).spec.?nodeName.orValue('') == '' && !('sparkoperator.k8s.io/launched-by-spark-operator' in object.metadata.?labels.orValue({})))
  variables:
  - name: fail_fast
    expression: "true"
  - name: confines_tasks
    expression: "true"
  - name: label_keys
    expression: '["flyte-fleet/pool", "flyte-fleet/accelerator", "flyte-fleet/partition"]'
  - name: selector_keys
    expression: '["eks.amazonaws.com/nodegroup", "flyte-fleet/pool"]'
  - name: guard_keys
    expression: '["flyte-fleet/opt-in"]'
  - name: accelerators
    expression: '"only H100 and L4"'
  - name: lines
    expression: '[["@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\"))", "@task(requests=Resources(cpu=\"{cpu}\",
      mem=\"{memory}\", ephemeral_storage=\"{disk}\"))", "@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\"), pod_template_name=\"{pool}\")",
      "@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\", ephemeral_storage=\"{disk}\"), pod_template_name=\"{pool}\")"],
      ["@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\"), interruptible=True)", "@task(requests=Resources(cpu=\"{cpu}\",
      mem=\"{memory}\", ephemeral_storage=\"{disk}\"), interruptible=True)", "@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\"),
      interruptible=True, pod_template_name=\"{pool}\")", "@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\", ephemeral_storage=\"{disk}\"),
      interruptible=True, pod_template_name=\"{pool}\")"], ["@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\", gpu=\"{gpus}\"),
      accelerator=L4)", "@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\", gpu=\"{gpus}\", ephemeral_storage=\"{disk}\"),
      accelerator=L4)", "@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\", gpu=\"{gpus}\"), accelerator=L4, pod_template_name=\"{pool}\")",
      "@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\", gpu=\"{gpus}\", ephemeral_storage=\"{disk}\"), accelerator=L4,
      pod_template_name=\"{pool}\")"], ["@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\", gpu=\"{gpus}\"), accelerator=H100,
      pod_template_name=\"{pool}\")", "@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\", gpu=\"{gpus}\", ephemeral_storage=\"{disk}\"),
      accelerator=H100, pod_template_name=\"{pool}\")", "@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\", gpu=\"{gpus}\"),
      accelerator=H100, pod_template_name=\"{pool}\")", "@task(requests=Resources(cpu=\"{cpu}\", mem=\"{memory}\", gpu=\"{gpus}\",
      ephemeral_storage=\"{disk}\"), accelerator=H100, pod_template_name=\"{pool}\")"]]'
  - name: names
    expression: '["cpu", "cpu-spot", "l4", "l4-x4", "h100"]'
  - name: selectors
    expression: '["flyte-fleet/pool=cpu", "flyte-fleet/pool=cpu-spot", "flyte-fleet/pool=l4", "flyte-fleet/pool=l4-x4", "flyte-fleet/pool=h100"]'
  - name: pool_labels
    expression: '[["cpu"], ["cpu-spot"], ["l4"], ["l4-x4"], ["h100"]]'
  - name: accelerator_labels
    expression: '[[""], [""], ["nvidia-l4"], ["nvidia-l4"], ["nvidia-h100"]]'
  - name: partition_labels
    expression: '[[""], [""], [""], [""], [""]]'
  - name: guards
    expression: '[[], [], [], [], ["h100", "flyte-fleet/opt-in"]]'
  - name: most
    expression: '[[0, 32000, 137438953472, 107374182400], [0, 32000, 137438953472, 107374182400], [1, 8000, 34359738368, 214748364800],
      [4, 48000, 206158430208, 214748364800], [8, 192000, 2199023255552, 30399778521088]]'
  - name: assured
    expression: '[[0, 31000, 122406567936, 91268055040], [0, 31000, 122406567936, 91268055040], [1, 7000, 28991029248, 185757335552],
      [4, 47000, 185757335552, 185757335552], [8, 190000, 1985348632576, 26749056319488]]'
  - name: gpu_names
    expression: '["", "", "L4", "L4", "H100"]'
  - name: models
    expression: '["no gpu", "no gpu", "l4", "l4", "h100"]'
  - name: is_default
    expression: '[true, true, true, true, false]'
  - name: drawbacks
    expression: '[0, 1, 0, 0, 0]'
  - name: line_of
    expression: '[0, 1, 2, 2, 3]'
  - name: projects
    expression: '[[], [], [], [], []]'
  - name: namespace_suffixes
    expression: '[]'
  - name: indexes
    expression: '[0, 1, 2, 3, 4]'
  - name: largest_first
    expression: '[4, 3, 2, 1, 0]'
  - name: restricted
    expression: '[]'
  - name: spec
    expression: dyn(object).spec
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: roles
    expression: |-
      request.kind.kind == 'PyTorchJob' ? ['Worker', 'Master'].filter(r, r in variables.spec.pytorchReplicaSpecs).map(r,
        {'role': dyn(r.lowerAscii()), 'spec': dyn(variables.spec.pytorchReplicaSpecs[r].template.spec), 'needed': dyn(variables.spec.pytorchReplicaSpecs[r].?replicas.orValue(1) > 0 && !(r.lowerAscii() in ['evaluator', 'submitter']))})
      : request.kind.kind == 'TFJob' ? ['Worker', 'PS', 'Chief', 'Evaluator'].filter(r, r in variables.spec.tfReplicaSpecs).map(r,
        {'role': dyn(r.lowerAscii()), 'spec': dyn(variables.spec.tfReplicaSpecs[r].template.spec), 'needed': dyn(variables.spec.tfReplicaSpecs[r].?replicas.orValue(1) > 0 && !(r.lowerAscii() in ['evaluator', 'submitter']))})
      : request.kind.kind == 'MPIJob' ? ['Worker', 'Launcher'].filter(r, r in variables.spec.mpiReplicaSpecs).map(r,
        {'role': dyn(r.lowerAscii()), 'spec': dyn(variables.spec.mpiReplicaSpecs[r].template.spec), 'needed': dyn(variables.spec.mpiReplicaSpecs[r].?replicas.orValue(1) > 0 && !(r.lowerAscii() in ['evaluator', 'submitter']))})
      : request.kind.kind == 'RayJob' ? [variables.spec.rayClusterSpec].map(c,
        c.?workerGroupSpecs.orValue([]).map(g, {'role': dyn('worker'), 'spec': dyn(g.template.spec), 'needed': dyn((c.?enableInTreeAutoscaling.orValue(false) ? g.?minReplicas.orValue(0) : g.?replicas.orValue(0)) > 0)})
        + [{'role': dyn('head'), 'spec': dyn(c.headGroupSpec.template.spec), 'needed': dyn(true)}])[0]
      : request.kind.kind == 'DaskJob' ? [variables.spec.cluster.spec].map(c, [{'role': dyn('worker'), 'spec': dyn(c.worker.spec), 'needed': dyn(c.worker.?replicas.orValue(1) > 0)},
        {'role': dyn('scheduler'), 'spec': dyn(c.scheduler.spec), 'needed': dyn(true)}, {'role': dyn('runner'), 'spec': dyn(variables.spec.job.spec), 'needed': dyn(true)}])[0]
      : request.kind.kind == 'SparkApplication' ? ['executor', 'driver'].map(r, [variables.spec[r]].map(s, [variables.spec.?sparkConf.orValue({})].map(conf,
        {'role': dyn(r), 'spec': dyn({
        'nodeSelector': dyn(s.?nodeSelector.orValue({})), 'affinity': dyn(s.?affinity.orValue({})),
        'tolerations': dyn(s.?tolerations.orValue([]) + s.?template.?spec.?tolerations.orValue([])),
        'schedulerName': dyn(variables.spec.?batchScheduler.orValue(s.?schedulerName.orValue(''))),
        'containers': dyn([{'resources': {'requests': {
          'cpu': string(s.?coreRequest.orValue(conf[?('spark.kubernetes.' + r + '.request.cores')].orValue(
            s.?cores.orValue(dyn(0))))),
          'memory': [string(s.?memory.orValue('')).lowerAscii()].map(m,
            m.matches('^[0-9]+[kmgt]b?$') ? m.replace('b', '').upperAscii() + 'i' : '0')[0],
          'nvidia.com/gpu': s.?gpu.?name.orValue('') == 'nvidia.com/gpu' ? string(s.gpu.quantity)
            : conf[?('spark.' + r + '.resource.gpu.vendor')].orValue('') == 'nvidia.com'
            ? string(conf[?('spark.' + r + '.resource.gpu.amount')].orValue('0'))
            : string(s.?template.?spec.?containers[?0].?resources.?limits[?'nvidia.com/gpu'].orValue(dyn('0')))}}}])}), 'needed': dyn(s.?instances.orValue(1) > 0)})[0])[0])
      : request.kind.kind == 'JobSet' ? variables.spec.replicatedJobs.map(j, {'role': dyn('worker'), 'spec': dyn(j.template.spec.template.spec), 'needed': dyn(j.?replicas.orValue(1) > 0 && j.template.spec.?parallelism.orValue(1) > 0)})
      : []
  - name: pods
    expression: |-
      request.kind.kind == 'Pod' ? [{'role': dyn(''), 'spec': dyn(variables.spec), 'needed': dyn(true)}]
      : variables.roles.filter(p, p.spec.?tolerations.orValue([]).exists(t,
        t.?key.orValue('') == 'flyte-fleet/role' && t.?value.orValue('') == 'task') && p.spec.?nodeName.orValue('') == '')
  - name: needs
    expression: |-
      variables.pods.map(p, p.needed, [p.spec].map(s, [s.?nodeSelector.orValue({})].map(selector,
        [s.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]).map(t,
          t.?matchExpressions.orValue([]))].map(terms,
        [variables.selector_keys.map(k, k in selector, k + '=' + selector[k])].map(selected,
        {
        'role': p.role, 'asked': dyn(['nvidia.com/gpu', 'cpu', 'memory', 'ephemeral-storage'].map(r, int([1000000000000000.0, 0.5 + (r == 'cpu' ? 1000.0 : 1.0) * (
        (has(s.resources) && r in ['cpu', 'memory'] && s.resources.?requests[?r].hasValue()
          ? quantity(string(s.resources.?requests[?r].orValue(dyn('0')))).asApproximateFloat()
          : has(s.initContainers) ? [s.initContainers.map(c, c.name)].map(order,
        ([([0.0] + s.containers.map(c, quantity(string(c.?resources.?requests[?r].or(c.?resources.?limits[?r]).orValue(dyn('0')))).asApproximateFloat())).sum() + ([0.0] + s.initContainers.map(c, c.?restartPolicy.orValue('') == 'Always', quantity(string(c.?resources.?requests[?r].or(c.?resources.?limits[?r]).orValue(dyn('0')))).asApproximateFloat())).sum()]
        + s.initContainers.map(last, ([0.0] + s.initContainers.map(c,
          c.name == last.name || c.?restartPolicy.orValue('') == 'Always' && order.indexOf(c.name) < order.indexOf(last.name), quantity(string(c.?resources.?requests[?r].or(c.?resources.?limits[?r]).orValue(dyn('0')))).asApproximateFloat())).sum())
        ).max())[0] : ([0.0] + s.containers.map(c, quantity(string(c.?resources.?requests[?r].or(c.?resources.?limits[?r]).orValue(dyn('0')))).asApproximateFloat())).sum())
        + (has(s.overhead) ? quantity(string(s.overhead[?r].orValue(dyn('0')))).asApproximateFloat() : 0.0))].min()))),
        'selector': selector,
        'terms': dyn(terms),
        'alternatives': dyn((size(terms) == 0 ? [dyn([])] : terms).map(rules,
          variables.label_keys.map(k, k in selector,
            dyn({'key': dyn(k), 'operator': dyn('In'), 'values': dyn([selector[k]])}))
          + rules.filter(e, e.key in variables.label_keys && !('flyte-fleet.routed' in e.?values.orValue([]))
            && e.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']))),
        'named': dyn(selected.filter(label, label in variables.selectors)),
        'tolerations': dyn(size(variables.guard_keys) == 0 ? [] : s.tolerations.filter(t,
          t.?key.orValue('') == '' || t.key in variables.guard_keys)),
        'unsure': dyn(!(s.?schedulerName.orValue('') in ['', 'default-scheduler']) || has(s.schedulingGates)
          || 'kueue.x-k8s.io/queue-name' in variables.labels || selected.exists(label, !(label in variables.selectors)))})[0])[0])[0])[0])
  - name: hopeless
    expression: |-
      variables.needs.filter(n,
        !variables.largest_first.exists(i, n.asked[0] <= variables.most[i][0] && n.asked[1] <= variables.most[i][1] && n.asked[2] <= variables.most[i][2] && n.asked[3] <= variables.most[i][3] && (n.alternatives.exists(rules, rules.all(e, (e.key == variables.label_keys[0] ? variables.pool_labels[i]
        : e.key == variables.label_keys[1] ? variables.accelerator_labels[i] : variables.partition_labels[i]).exists(v,
        v == '*' || (v != '' && (e.operator in ['Exists', 'DoesNotExist'] || v in e.values))
          == (e.operator in ['In', 'Exists'])))) && n.named.all(label, label in [variables.selectors[i], 'flyte-fleet/pool=' + variables.names[i]])) && (size(variables.guards[i]) == 0 || n.unsure || size(n.named) > 0 || n.tolerations.exists(t,
        (t.?key.orValue('') == '' || t.key in variables.guards[i])
        && (t.?operator.orValue('') == 'Exists' || t.?value.orValue('') == variables.guards[i][0]))))
        && (size(n.named) > 0 || n.selector.exists(k, k.startsWith('flyte-fleet/')
          && (k != 'flyte-fleet/role' || variables.confines_tasks || n.asked[0] > 0))
        || size(n.terms) > 0 && n.terms.all(rules,
          rules.exists(e, e.key.startsWith('flyte-fleet/') && e.operator in ['In', 'Exists']))))
  - name: wanted
    expression: variables.label_keys.map(k, variables.hopeless[0].alternatives[0].filter(e, e.key == k && e.operator == 'In'))
  - name: wanted_names
    expression: 'variables.wanted.map(rules, size(rules) == 0 ? '''' : string(rules[0].values[0]))'
  - name: distances
    expression: |-
      [variables.hopeless[0]].map(n, variables.indexes.map(i, double(variables.drawbacks[i]
        + ((n.asked[0] > 0 || variables.wanted_names[1] != '') != (variables.most[i][0] > 0) ? 99 : 0)
        + (n.named.all(label, label in [variables.selectors[i], 'flyte-fleet/pool=' + variables.names[i]]) ? 0 : 16)
        + 12 * size(n.alternatives[0].filter(e, !(e.key == variables.label_keys[0] ? variables.pool_labels[i]
        : e.key == variables.label_keys[1] ? variables.accelerator_labels[i] : variables.partition_labels[i]).exists(v,
        v == '*' || (v != '' && (e.operator in ['Exists', 'DoesNotExist'] || v in e.values))
          == (e.operator in ['In', 'Exists']))))
        + ((variables.wanted_names[1] == '' ? variables.is_default[i]
          : variables.wanted_names[1] in variables.accelerator_labels[i]) ? 0
          : variables.wanted_names[1].lowerAscii().contains(variables.models[i]) ? 0
          : variables.is_default[i] ? 3 : 6)
        + ((variables.wanted_names[2] == '') != ('' in variables.partition_labels[i]) ? 5 : 0)
        + ((size(variables.guards[i]) == 0 || n.unsure || size(n.named) > 0 || n.tolerations.exists(t,
        (t.?key.orValue('') == '' || t.key in variables.guards[i])
        && (t.?operator.orValue('') == 'Exists' || t.?value.orValue('') == variables.guards[i][0]))) ? 0 : 1))
        + 4.0 * (n.asked[0] > variables.most[i][0] ? 1.0 - double(variables.most[i][0]) / double(n.asked[0]) : 0.0) + (n.asked[1] > variables.most[i][1] ? 1.0 - double(variables.most[i][1]) / double(n.asked[1]) : 0.0) + (n.asked[2] > variables.most[i][2] ? 1.0 - double(variables.most[i][2]) / double(n.asked[2]) : 0.0) + (n.asked[3] > variables.most[i][3] ? 1.0 - double(variables.most[i][3]) / double(n.asked[3]) : 0.0)))[0]
  - name: nearest
    expression: variables.distances.indexOf(variables.distances.min())
  - name: unknown
    expression: |-
      [0, 1, 2].filter(k, size(variables.wanted[k]) > 0 && [variables.wanted[k][0]].all(e,
        !variables.indexes.exists(i, (e.key == variables.label_keys[0] ? variables.pool_labels[i]
        : e.key == variables.label_keys[1] ? variables.accelerator_labels[i] : variables.partition_labels[i]).exists(v,
        v == '*' || (v != '' && (e.operator in ['Exists', 'DoesNotExist'] || v in e.values))
          == (e.operator in ['In', 'Exists'])))))
  - name: cause
    expression: |-
      [variables.hopeless[0]].map(n, [variables.nearest].map(i, size(variables.unknown) > 0
        ? ['no pool is named ', 'no pool has the accelerator ', 'no pool has the partition '][variables.unknown[0]] + variables.wanted_names[variables.unknown[0]]
          + (variables.unknown[0] == 1 ? ' (there is ' + variables.accelerators + ')' : '')
        : (n.alternatives.exists(rules, rules.all(e, (e.key == variables.label_keys[0] ? variables.pool_labels[i]
        : e.key == variables.label_keys[1] ? variables.accelerator_labels[i] : variables.partition_labels[i]).exists(v,
        v == '*' || (v != '' && (e.operator in ['Exists', 'DoesNotExist'] || v in e.values))
          == (e.operator in ['In', 'Exists'])))) && n.named.all(label, label in [variables.selectors[i], 'flyte-fleet/pool=' + variables.names[i]])) && n.asked[0] <= variables.most[i][0] && n.asked[1] <= variables.most[i][1] && n.asked[2] <= variables.most[i][2] && n.asked[3] <= variables.most[i][3]
        ? (variables.label_keys[2] in variables.guards[i] ? 'the GPUs that it needs are partitioned, and it names no partition' : 'only a task that names the pool can use the machines that it needs')
        : variables.indexes.exists(i, (n.alternatives.exists(rules, rules.all(e, (e.key == variables.label_keys[0] ? variables.pool_labels[i]
        : e.key == variables.label_keys[1] ? variables.accelerator_labels[i] : variables.partition_labels[i]).exists(v,
        v == '*' || (v != '' && (e.operator in ['Exists', 'DoesNotExist'] || v in e.values))
          == (e.operator in ['In', 'Exists'])))) && n.named.all(label, label in [variables.selectors[i], 'flyte-fleet/pool=' + variables.names[i]]))) ? 'it is larger than any machine that it can use' : 'no pool has the combination that it asks for')[0])[0]
  - name: texts
    expression: |-
      [variables.hopeless[0]].map(n, [variables.nearest].map(i, [n.asked, dyn(variables.most[i]), dyn([0, 1, 2, 3].map(r,
          [r == 2 && n.asked[0] > 0 && n.asked[2] <= 1073741824 ? 17179869184
            : n.asked[r] > 0 ? int(n.asked[r]) : [1, 1000, 1073741824, 0][r], variables.assured[i][r]].min()))].map(a,
        [string(a[0]), a[1] % 1000 == 0 ? string(a[1] / 1000) : string(a[1]) + 'm', (a[2] % 1073741824 == 0 ? string(a[2] / 1073741824) + 'Gi' : string((a[2] + 1048575) / 1048576) + 'Mi'), (a[3] % 1073741824 == 0 ? string(a[3] / 1073741824) + 'Gi' : string((a[3] + 1048575) / 1048576) + 'Mi')]))[0])[0]
  - name: phrases
    expression: |-
      [variables.hopeless[0]].map(n, [variables.nearest].map(i, [0, 1].map(k, [variables.texts[k]].map(t,
        (t[0] == '0' ? '' : t[0] + (k == 0 ? '' : ' ' + variables.gpu_names[i]) + (t[0] == '1' ? ' GPU, ' : ' GPUs, '))
        + t[1] + (t[1] == '1' ? ' CPU' : ' CPUs')
        + (n.asked[3] > 0 && (k == 0 || variables.most[i][3] < 1000000000000000) ? ', ' + t[3] + ' of disk' : '')
        + ' and ' + t[2] + ' of memory')[0]))[0])[0]
  - name: line
    expression: |-
      [variables.hopeless[0]].map(n, [variables.nearest].map(i, variables.lines[variables.line_of[i]][(n.asked[3] > 0 ? 1 : 0) + (size(n.named) > 0 ? 2 : 0)]
        .replace('{pool}', variables.names[i])
        .replace('{gpus}', variables.texts[2][0])
        .replace('{cpu}', variables.texts[2][1])
        .replace('{memory}', variables.texts[2][2])
        .replace('{disk}', variables.texts[2][3]))[0])[0]
  validations:
  - expression: size(variables.hopeless) == 0
    reason: Invalid
    message: 'This task can never run: no pool has the size, accelerator, partition or name that it asks for'
    messageExpression: |-
      (variables.hopeless[0].role == '' ? 'This task' : "This job's " + string(variables.hopeless[0].role))
      + ' can never run: ' + variables.cause + '. It asks for ' + variables.phrases[0]
      + [1, 2, 0].map(k, variables.wanted_names[k] != '', ', ' + ['pool', 'accelerator', 'partition'][k] + ' ' + variables.wanted_names[k]).join('')
      + '. The nearest pool, ' + variables.names[variables.nearest] + ', has machines with ' + variables.phrases[1]
      + (variables.drawbacks[variables.nearest] >= 50 ? ', and is closed to new tasks. ' : '. ')
      + (variables.hopeless[0].role == '' ? 'To run it there, write: ' : 'To run it there, give that role what this line gives a task: ') + variables.line
