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
      cloud.google.com/gke-accelerator: nvidia-h100-80gb
    tolerations:
    - key: cloud.google.com/gke-accelerator
      operator: Equal
      value: nvidia-h100-80gb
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
      cloud.google.com/gke-accelerator: nvidia-l4
    tolerations:
    - key: cloud.google.com/gke-accelerator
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
  - name: selectors
    expression: '[{"cloud.google.com/gke-accelerator": "nvidia-h100-80gb", "cloud.google.com/gke-accelerator-count": "1"},
      {"cloud.google.com/gke-accelerator": "nvidia-l4", "cloud.google.com/gke-accelerator-count": "1"}, {"cloud.google.com/gke-accelerator":
      "nvidia-l4", "cloud.google.com/gke-accelerator-count": "2"}, {"cloud.google.com/gke-accelerator": "nvidia-h100-80gb",
      "cloud.google.com/gke-accelerator-count": "2"}, {"cloud.google.com/gke-accelerator": "nvidia-l4", "cloud.google.com/gke-accelerator-count":
      "4"}, {"cloud.google.com/gke-accelerator": "nvidia-h100-80gb", "cloud.google.com/gke-accelerator-count": "4"}, {"cloud.google.com/gke-accelerator":
      "nvidia-l4", "cloud.google.com/gke-accelerator-count": "8"}, {"cloud.google.com/gke-accelerator": "nvidia-h100-80gb",
      "cloud.google.com/gke-accelerator-count": "8"}]'
  - name: rooms
    expression: '[[1.0, 24.965, 231999537152.0, 100098113536.0], [1.0, 30.95, 122731626496.0, 100098113536.0], [2.0, 22.97,
      91040514048.0, 100098113536.0], [2.0, 50.9, 473212911616.0, 100098113536.0], [4.0, 46.91, 188704882688.0, 100098113536.0],
      [4.0, 102.77, 955640709120.0, 100098113536.0], [8.0, 94.79, 386623602688.0, 100098113536.0], [8.0, 206.51, 1920496304128.0,
      100098113536.0]]'
  - name: aliases
    expression: '[["nvidia-h100", "nvidia-h100-80gb"], ["nvidia-l4", ""], ["nvidia-l4", ""], ["nvidia-h100", "nvidia-h100-80gb"],
      ["nvidia-l4", ""], ["nvidia-h100", "nvidia-h100-80gb"], ["nvidia-l4", ""], ["nvidia-h100", "nvidia-h100-80gb"]]'
  - name: tainted
    expression: '[["cloud.google.com/gke-accelerator"], ["cloud.google.com/gke-accelerator"], ["cloud.google.com/gke-accelerator"],
      ["cloud.google.com/gke-accelerator"], ["cloud.google.com/gke-accelerator"], ["cloud.google.com/gke-accelerator"], ["cloud.google.com/gke-accelerator"],
      ["cloud.google.com/gke-accelerator"]]'
  - name: interruptible_only
    expression: '[false, false, false, false, false, false, false, false]'
  - name: keys
    expression: '["cloud.google.com/gke-accelerator", "cloud.google.com/gke-accelerator-count"]'
  - name: spot
    expression: '[]'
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
  - name: device
    expression: |-
      (variables.terms.map(t, t.?matchExpressions.orValue([]).filter(e, e.key == 'cloud.google.com/gke-accelerator' && e.operator == 'In'))
        .filter(found, size(found) > 0).map(found, string(found[0].values[0])) + [''])[0]
  - name: partition
    expression: |-
      variables.selector[?'cloud.google.com/gke-gpu-partition-size'].orValue((variables.terms.map(t, t.?matchExpressions.orValue([]).filter(e, e.key == 'cloud.google.com/gke-gpu-partition-size' && e.operator == 'In'))
        .filter(found, size(found) > 0).map(found, string(found[0].values[0])) + [''])[0])
  - name: rows
    expression: |-
      variables.rooms.transformList(i, room, i).filter(i,
        variables.asked[0] <= variables.rooms[i][0] && variables.asked[1] <= variables.rooms[i][1] && variables.asked[2] <= variables.rooms[i][2] && variables.asked[3] <= variables.rooms[i][3]
        && (variables.rooms[i][0] > 0.0) == (variables.request[0] > 0.0)
        && variables.keys.all(k,
          !(k in variables.selector) || variables.selectors[i][?k].orValue('') == variables.selector[k])
        && variables.selectors[i][?'cloud.google.com/gke-gpu-partition-size'].orValue('') == variables.partition
        && (!('flyte-fleet/opt-in' in variables.selectors[i]) || 'flyte-fleet/opt-in' in variables.selector)
        && (!variables.interruptible_only[i] || variables.interruptible || 'cloud.google.com/gke-spot' in variables.selector)
        && (variables.device == '' && 'cloud.google.com/gke-accelerator' in variables.selector
          ? ('cloud.google.com/gke-gpu-sharing-strategy' in variables.selectors[i]) == ('cloud.google.com/gke-gpu-sharing-strategy' in variables.selector)
          : variables.device in variables.aliases[i]))
  - name: chosen
    expression: variables.selectors[variables.rows[0]]
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        !object.spec.?tolerations.orValue([]).exists(t,
          t.?key.orValue('') == 'flyte-fleet/role' && t.?value.orValue('') == 'task') ? [] :
        (size(variables.rows) == 0 ? [] :
          (has(object.spec.nodeSelector) ? [] : [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}}])
          + variables.chosen.map(k,
            JSONPatch{op: 'add', path: '/spec/nodeSelector/' + jsonpatch.escapeKey(k), value: variables.chosen[k]})
          + variables.tainted[variables.rows[0]]
            .filter(k, !object.spec.tolerations.exists(t,
              t.?key.orValue('') == k && t.?value.orValue('') == variables.chosen[k]))
            .map(k, JSONPatch{op: 'add', path: '/spec/tolerations/-',
              value: {'key': dyn(k), 'operator': dyn('Equal'), 'value': dyn(variables.chosen[k]),
                'effect': dyn('NoSchedule')}})
          + (variables.device == '' ? [] : [JSONPatch{op: 'add', path: '/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms',
            value: variables.terms.map(t, {
              'matchExpressions': dyn(t.?matchExpressions.orValue([]).map(e,
                e.key != 'cloud.google.com/gke-accelerator' || e.?values.orValue([]) != [variables.device] || e.operator != 'In' ? dyn(e)
                : dyn({'key': dyn(e.key), 'operator': dyn('In'), 'values': dyn([variables.chosen[e.key]])}))),
              'matchFields': dyn(t.?matchFields.orValue([]))})}]))
        + (!variables.prefersSpot ? [] : (has(object.spec.affinity) ? [] : [JSONPatch{op: 'add', path: '/spec/affinity', value: {}}])
        + (object.spec.?affinity.?nodeAffinity.hasValue() ? []
          : [JSONPatch{op: 'add', path: '/spec/affinity/nodeAffinity', value: {}}]))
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
