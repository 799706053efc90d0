"""The policy for Autopilot: it gives a task the node selectors of the smallest declared node that holds it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from flyte_fleet.admission import task_pods
from flyte_fleet.clouds.gcp.gke import ACCELERATOR_LABEL, PARTITION_LABEL, SHARING_LABEL, SPOT_LABEL
from flyte_fleet.documents.document import Json
from flyte_fleet.keys import OPT_IN
from flyte_fleet.kube.pods import PodSpec
from flyte_fleet.kube.selectors import REQUIRED
from flyte_fleet.kube.taints import Taint
from flyte_fleet.kube.tolerations import Tolerations


def _named_in_cel(key: str) -> str:
    return f"""\
(variables.terms.map(t, t.?matchExpressions.orValue([]).filter(e, e.key == '{key}' && e.operator == 'In'))
  .filter(found, size(found) > 0).map(found, string(found[0].values[0])) + [''])[0]"""


def _named(spec: PodSpec, key: str) -> str:
    rules = (rule for term in task_pods.required_terms(spec) for rule in term.get("matchExpressions") or ())
    return next((rule["values"][0] for rule in rules if (rule["key"], rule["operator"]) == (key, "In")), "")


@dataclass(frozen=True)
class SelectorTable:
    """One row for each kind of node, the best choice first. Each field is one CEL variable, written as JSON."""

    selectors: list[dict[str, str]]
    rooms: list[list[float]]
    # What Flyte's affinity calls the row's GPU. The empty name stands for a task that names none.
    aliases: list[list[str]]
    # The keys on which the row's nodes are tainted.
    tainted: list[list[str]]
    interruptible_only: list[bool]
    # Every key of `selectors`.
    keys: list[str]
    spot: list[str]

    VARIABLES: ClassVar[dict[str, str]] = {
        "device": _named_in_cel(ACCELERATOR_LABEL),
        "partition": f"variables.selector[?'{PARTITION_LABEL}'].orValue({_named_in_cel(PARTITION_LABEL)})",
        "rows": f"""\
variables.rooms.transformList(i, room, i).filter(i,
  {task_pods.fits_in_cel("variables.asked", "variables.rooms[i]")}
  && (variables.rooms[i][0] > 0.0) == (variables.request[0] > 0.0)
  && variables.keys.all(k,
    !(k in variables.selector) || variables.selectors[i][?k].orValue('') == variables.selector[k])
  && variables.selectors[i][?'{PARTITION_LABEL}'].orValue('') == variables.partition
  && (!('{OPT_IN}' in variables.selectors[i]) || '{OPT_IN}' in variables.selector)
  && (!variables.interruptible_only[i] || variables.interruptible || '{SPOT_LABEL}' in variables.selector)
  && (variables.device == '' && '{ACCELERATOR_LABEL}' in variables.selector
    ? ('{SHARING_LABEL}' in variables.selectors[i]) == ('{SHARING_LABEL}' in variables.selector)
    : variables.device in variables.aliases[i]))""",
        "chosen": "variables.selectors[variables.rows[0]]",
    }
    PATCH: ClassVar[str] = f"""\
(size(variables.rows) == 0 ? [] :
  (has(object.spec.nodeSelector) ? [] : [JSONPatch{{op: 'add', path: '/spec/nodeSelector', value: {{}}}}])
  + variables.chosen.map(k,
    JSONPatch{{op: 'add', path: '/spec/nodeSelector/' + jsonpatch.escapeKey(k), value: variables.chosen[k]}})
  + variables.tainted[variables.rows[0]]
    .filter(k, !object.spec.tolerations.exists(t,
      t.?key.orValue('') == k && t.?value.orValue('') == variables.chosen[k]))
    .map(k, JSONPatch{{op: 'add', path: '/spec/tolerations/-',
      value: {{'key': dyn(k), 'operator': dyn('Equal'), 'value': dyn(variables.chosen[k]),
        'effect': dyn('NoSchedule')}}}})
  + (variables.device == '' ? [] : [JSONPatch{{op: 'add', path: '{task_pods.REQUIRED_PATH}/nodeSelectorTerms',
    value: variables.terms.map(t, {{
      'matchExpressions': dyn(t.?matchExpressions.orValue([]).map(e,
        e.key != '{ACCELERATOR_LABEL}' || e.?values.orValue([]) != [variables.device] || e.operator != 'In' ? dyn(e)
        : dyn({{'key': dyn(e.key), 'operator': dyn('In'), 'values': dyn([variables.chosen[e.key]])}}))),
      'matchFields': dyn(t.?matchFields.orValue([]))}})}}]))
+ (!variables.prefersSpot ? [] : {task_pods.AFFINITY_PARENTS})
+ {task_pods.PREFER_SPOT}"""

    def route(self, spec: PodSpec, tolerations: Tolerations | None = None) -> PodSpec:
        """Return the spec of a task's pod after the policy. `tolerations` are the spec's, if already read."""
        tolerations = tolerations or task_pods.tolerations_of(spec)
        asked = task_pods.request(spec)
        rows = (i for i, fits in enumerate(task_pods.fitting(asked, self.rooms)) if fits)
        alike = (i for i in rows if bool(self.rooms[i][0]) == bool(asked[0]))
        row = next((i for i in alike if self._suits(i, spec, tolerations)), None)
        return task_pods.preferring_spot(spec if row is None else self._selecting(row, spec), tolerations, self.spot)

    def _suits(self, row: int, spec: PodSpec, tolerations: Tolerations) -> bool:
        own, offered, device = spec.get("nodeSelector") or {}, self.selectors[row], _named(spec, ACCELERATOR_LABEL)
        if not device and ACCELERATOR_LABEL in own:
            is_named = (SHARING_LABEL in offered) == (SHARING_LABEL in own)
        else:
            is_named = device in self.aliases[row]
        return (
            is_named
            and all(offered.get(key, "") == own[key] for key in self.keys if key in own)
            and offered.get(PARTITION_LABEL, "") == own.get(PARTITION_LABEL, _named(spec, PARTITION_LABEL))
            and (OPT_IN not in offered or OPT_IN in own)
            and (not self.interruptible_only[row] or task_pods.is_interruptible(tolerations) or SPOT_LABEL in own)
        )

    def _selecting(self, row: int, spec: PodSpec) -> PodSpec:
        chosen, device = self.selectors[row], _named(spec, ACCELERATOR_LABEL)
        tolerated = {(toleration.get("key"), toleration.get("value")) for toleration in spec["tolerations"]}
        added = [Taint(key, chosen[key]) for key in self.tainted[row] if (key, chosen[key]) not in tolerated]
        spec = {**spec, "tolerations": [*spec["tolerations"], *(taint.toleration().manifest() for taint in added)]}
        if chosen:
            spec = {**spec, "nodeSelector": {**(spec.get("nodeSelector") or {}), **chosen}}
        if not device:
            return spec

        def in_gkes_words(rule: Json) -> Json:
            is_flytes = rule == {"key": ACCELERATOR_LABEL, "operator": "In", "values": [device]}
            return {**rule, "values": [chosen[ACCELERATOR_LABEL]]} if is_flytes else rule

        terms = [
            {**term, "matchExpressions": list(map(in_gkes_words, term["matchExpressions"]))}
            if term.get("matchExpressions")
            else term
            for term in task_pods.required_terms(spec)
        ]
        return task_pods.with_node_affinity(spec, REQUIRED, {"nodeSelectorTerms": terms})
