"""The policy for clusters with node pools: it keeps a task off a pool when a smaller pool can run the task."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from flyte_fleet.admission import task_pods
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.keys import GPU_TAINT
from flyte_fleet.kube.pods import PodSpec, container_requests
from flyte_fleet.kube.selectors import REQUIRED, Requirement
from flyte_fleet.kube.taints import Taint
from flyte_fleet.kube.tolerations import TolerationGroup, Tolerations

# The first value of each `NotIn` rule that the policy adds, which tells it from a user's. No pool can have this name.
MARK = "flyte-fleet.routed"

_IS_OWN = f"('{MARK}' in e.?values.orValue([]))"
_HAS_RULES = "size(t.?matchExpressions.orValue([])) + size(t.?matchFields.orValue([])) > 0"
# Looking for repeats is quadratic, so a longer list would use up the API server's cost limit.
_MOST_TOLERATIONS_SEARCHED = 150
# With any of these fields, the table cannot tell whether a smaller pool would take the pod.
_UNMODELLED_FIELDS = ("overhead", "resources", "topologySpreadConstraints")


@dataclass(frozen=True)
class SizeTable:
    """The data that the policy reads. Each field is a CEL variable, and a pool is its index in `names`."""

    # The labels that name a pool: the fleet's, and the cloud's for existing pools that lack it.
    keys: list[str]
    # For each pool: the value of its label, and the index in `keys` of that label.
    names: list[str]
    key_of: list[int]
    # For each pool: how much of each resource in task_pods.MEASURED a task is sure to get on an empty node.
    rooms: list[list[float]]
    # For each pool: its taints that similar pools lack. A pod that is older than the pool may not tolerate them.
    taints: list[list[str]]
    # Each rule is a pool, followed by the largest of the smaller pools that should take a task before it does.
    rules: list[list[int]]
    gpu_pools: list[int]
    # The labels that similar pools share. A pod that selects on any other label is not routed by size.
    open_keys: list[str]
    # The key and value of the label of spot nodes, if there are any.
    spot: list[str]
    # What Flyte tolerates for a task with GPUs. Ray, Dask and Spark add a pod's GPUs too late for Flyte to do so.
    gpu_taints: list[str] = field(default_factory=list)

    VARIABLES: ClassVar[dict[str, str]] = {
        "pinned": """\
variables.terms.exists(t, size(t.?matchFields.orValue([])) > 0) || has(object.spec.resourceClaims)
|| (object.spec.containers + variables.inits).exists(c,
  c.?resources.?requests.orValue({}).exists(r, !(r in variables.measured)))""",
        "movable": f"""\
!variables.pinned && {" && ".join(f"!has(object.spec.{key})" for key in _UNMODELLED_FIELDS)}
&& !object.spec.?affinity.?podAffinity.hasValue() && !object.spec.?affinity.?podAntiAffinity.hasValue()
&& variables.selector.all(k, k in variables.open_keys)
&& variables.terms.all(t, t.?matchExpressions.orValue([]).all(e, e.key in variables.open_keys || {_IS_OWN}))""",
        # Flyte's list always has the GPU taint, so a pod that tolerates exactly that has the whole list.
        "added": f"""\
variables.request[0] == 0.0 || object.spec.tolerations.exists(t,
  t.?key.orValue('') == '{GPU_TAINT.key}' && t.?value.orValue('') == '{GPU_TAINT.value}')
? [] : variables.gpu_taints""",
        "tolerated": """\
object.spec.tolerations.map(t, t.?key.orValue('') + '=' + t.?value.orValue('') + ':' + t.?effect.orValue(''))
+ variables.added""",
        # Searching the list for each taint passes the cost limit on a large fleet, so a map is tried first. A repeated
        # key makes the map an error, so repeats are left out: any in a short list, and Flyte's own in a long one.
        "indexed": f"""\
variables.tolerated.transformMapEntry(i, t, size(variables.tolerated) > {_MOST_TOLERATIONS_SEARCHED}
  ? !(t.split('=')[0] in variables.open_keys) : variables.tolerated.indexOf(t) == i, {{t: true}})""",
        # One pass over the rules, with what it reads bound once: each step and each look-up costs time for every pool.
        "excluded": f"""\
(variables.request[0] == 0.0 && !variables.pinned ? variables.gpu_pools : [])
+ (!variables.movable ? [] : [variables.asked].map(asked, [variables.rooms].map(rooms, [variables.taints].map(taints,
  (asked[0] > 0.0 ? variables.rules : variables.rules.filter(rule, rooms[rule[0]][0] == 0.0)).map(rule,
    rule.exists(q, q != rule[0] && {task_pods.fits_in_cel("asked", "rooms[q]")}
      && taints[q].all(t, t in variables.indexed || t in variables.tolerated)),
    rule[0]))[0])[0])[0])""",
        "by_key": """\
size(variables.keys) == 1 ? [variables.excluded]
: variables.keys.transformList(k, key, variables.excluded.filter(p, variables.key_of[p] == k))""",
        "own": f"""\
[variables.names].map(names, variables.by_key.transformList(k, pools,
  size(pools) > 0 || (k == 0 && size(variables.excluded) == 0),
  {{'key': dyn(variables.keys[k]), 'operator': dyn('NotIn'),
    'values': dyn(['{MARK}'] + pools.map(p, names[p]))}}))[0]""",
        "routes": f"""\
size(variables.excluded) > 0 || variables.terms.exists(t, t.?matchExpressions.orValue([]).exists(e, {_IS_OWN}))""",
    }
    PATCH: ClassVar[str] = f"""\
(!variables.routes && !variables.prefersSpot ? [] : {task_pods.AFFINITY_PARENTS})
+ (!variables.routes ? [] : [JSONPatch{{op: 'add', path: '{task_pods.REQUIRED_PATH}', value: {{'nodeSelectorTerms':
    size(variables.terms) == 0 ? dyn([{{'matchExpressions': variables.own}}]) : dyn(variables.terms.map(t,
      !({_HAS_RULES}) ? dyn(t) : dyn({{
        'matchExpressions': dyn(t.?matchExpressions.orValue([]).filter(e, !{_IS_OWN}) + variables.own),
        'matchFields': dyn(t.?matchFields.orValue([]))}})))}}}}])
+ (size(variables.added) == 0 ? [] : [JSONPatch{{op: 'add', path: '/spec/tolerations',
    value: object.spec.tolerations + variables.added.map(t, t.replace('=', ':').split(':')).map(t,
      {{'key': t[0], 'operator': 'Equal', 'value': t[1], 'effect': t[2]}})}}])
+ {task_pods.PREFER_SPOT}"""

    @cached_property
    def gpu_tolerations(self) -> list[Json]:
        parts = (text.replace("=", ":").split(":") for text in self.gpu_taints)
        return [Taint(*part[:3]).toleration().manifest() for part in parts]

    def route(self, spec: PodSpec, tolerations: Tolerations | None = None) -> PodSpec:
        """Return the spec of a task's pod after the policy. `tolerations` are the spec's, if already read."""
        tolerations, asked = tolerations or task_pods.tolerations_of(spec), task_pods.request(spec)
        adds = bool(asked[0] and self.gpu_taints) and not tolerations.has_pair(GPU_TAINT.key, GPU_TAINT.value)
        if adds:
            spec = {**spec, "tolerations": [*spec["tolerations"], *self.gpu_tolerations]}
        excluded, terms = self._excluded(spec, asked, tolerations, adds), task_pods.required_terms(spec)
        if excluded or any(map(_is_own, _expressions(terms))):
            by_key: dict[int, list[str]] = {} if excluded else {0: []}
            for pool in excluded:
                by_key.setdefault(self.key_of[pool], []).append(self.names[pool])
            own = [Requirement(self.keys[k], "NotIn", (MARK, *names)).manifest() for k, names in sorted(by_key.items())]
            routed = [
                {**term, "matchExpressions": [*(rule for rule in _expressions([term]) if not _is_own(rule)), *own]}
                if term.get("matchExpressions") or term.get("matchFields")
                else term
                for term in terms
            ]
            spec = task_pods.with_node_affinity(
                spec, REQUIRED, {"nodeSelectorTerms": routed or [{"matchExpressions": own}]}
            )
        return task_pods.preferring_spot(spec, tolerations, self.spot)

    def is_movable(self, spec: PodSpec) -> bool:
        """Return whether the pod may be routed by size, which it may unless it has placement rules of its own."""
        return not (
            any(key not in self.open_keys for key in spec.get("nodeSelector") or ())
            or _is_pinned(spec)
            or any(spec.get(key) for key in _UNMODELLED_FIELDS)
            or any(dig(spec, "affinity", key) is not None for key in ("podAffinity", "podAntiAffinity"))
            or any(
                rule.get("key") not in self.open_keys and not _is_own(rule)
                for rule in _expressions(task_pods.required_terms(spec))
            )
        )

    def _excluded(self, spec: PodSpec, asked: list[float], tolerations: Tolerations, adds: bool) -> list[int]:
        excluded = list(self.gpu_pools) if not asked[0] and not _is_pinned(spec) else []
        if not self.rules or not self.is_movable(spec):
            return excluded
        takes = task_pods.fitting(asked, self.rooms)
        for pool, taints in self._untolerated(tolerations.shared, adds).items():
            takes[pool] = takes[pool] and taints <= tolerations.own.texts
        return excluded + [
            pool
            for pool, *below in self.rules
            if (asked[0] or not self.rooms[pool][0]) and any(map(takes.__getitem__, below))
        ]

    @cached_property
    def _untolerated_by(self) -> dict[tuple[TolerationGroup, bool], dict[int, set[str]]]:
        return {}

    def _untolerated(self, shared: TolerationGroup, adds: bool) -> dict[int, set[str]]:
        """Return each pool's taints that Flyte's config does not tolerate, so that the pod itself has to."""
        if (shared, adds) not in self._untolerated_by:
            tolerated = shared.texts.union(self.gpu_taints if adds else ())
            left = {pool: set(taints) - tolerated for pool, taints in enumerate(self.taints)}
            self._untolerated_by[shared, adds] = {pool: taints for pool, taints in left.items() if taints}
        return self._untolerated_by[shared, adds]


@dataclass(frozen=True)
class ClosingSizeTable(SizeTable):
    """The table of a fleet with pools that no taint can close. Every task is kept off those, whatever it selects."""

    closed: list[int] = field(default_factory=list)

    VARIABLES: ClassVar[dict[str, str]] = SizeTable.VARIABLES | {
        "excluded": f"variables.closed + {SizeTable.VARIABLES['excluded']}"
    }

    def _excluded(self, spec: PodSpec, asked: list[float], tolerations: Tolerations, adds: bool) -> list[int]:
        return self.closed + super()._excluded(spec, asked, tolerations, adds)


def _expressions(terms: list[Json]) -> list[Json]:
    return [rule for term in terms for rule in term.get("matchExpressions") or ()]


def _is_own(rule: Json) -> bool:
    return MARK in (rule.get("values") or ())


def _is_pinned(spec: PodSpec) -> bool:
    """Return whether the pod names a node, or asks for a resource that the table does not list."""
    containers = (*spec["containers"], *(spec.get("initContainers") or ()))
    return (
        any(term.get("matchFields") for term in task_pods.required_terms(spec))
        or bool(spec.get("resourceClaims"))
        or any(name not in task_pods.MEASURED for container in containers for name in container_requests(container))
    )
