apiVersion: v1
kind: PodTemplate
metadata:
  name: a100-mig
  namespace: flyte
  labels:
    app.kubernetes.io/managed-by: flyte-fleet
template:
  spec:
    containers:
    - name: noop
      image: registry.k8s.io/pause:3.10
    nodeSelector:
      flyte-fleet/pool: a100-mig
    tolerations:
    - key: flyte-fleet/accelerator
      operator: Equal
      value: nvidia-tesla-a100
      effect: NoSchedule
    - key: flyte-fleet/partition
      operator: Equal
      value: 2g.10gb
      effect: NoSchedule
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
    containers:
    - name: noop
      image: registry.k8s.io/pause:3.10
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
    expression: '["a100-mig", "cpu", "cpu-spot", "h100", "l4", "l4-x4"]'
  - name: key_of
    expression: '[0, 0, 0, 0, 0, 0]'
  - name: rooms
    expression: '[[3.0, 11.0, 80192995328.0, 100098113536.0], [0.0, 14.99, 59483619328.0, 44270878720.0], [0.0, 14.99, 59483619328.0,
      44270878720.0], [8.0, 206.51, 1920496304128.0, 5537914683392.0], [1.0, 7.01, 27925676032.0, 100098113536.0], [4.0, 46.91,
      188704882688.0, 100098113536.0]]'
  - name: taints
    expression: '[[], [], [], [], [], []]'
  - name: rules
    expression: '[[5, 4]]'
  - name: gpu_pools
    expression: '[0, 3, 4, 5]'
  - name: open_keys
    expression: '["flyte-fleet/role", "flyte-fleet/accelerator", "flyte-fleet/partition", "flyte-fleet/capacity", "topology.kubernetes.io/zone"]'
  - name: spot
    expression: '["flyte-fleet/capacity", "spot"]'
  - name: gpu_taints
    expression: '["flyte-fleet/accelerator=nvidia-l4:NoSchedule", "nvidia.com/gpu=present:NoSchedule", "dedicated=flyte:NoSchedule"]'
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
