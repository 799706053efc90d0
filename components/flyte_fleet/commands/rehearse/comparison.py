"""Submits the pods of `check` to a real API server and scheduler, and reports each answer that differs."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from flyte_fleet.admission.refusals.policy import read_refusal_policy
from flyte_fleet.clouds.karpenter import is_karpenters
from flyte_fleet.commands.rehearse.cluster import Answer, Cluster
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.kube.pods import Demands, PodSpec
from flyte_fleet.kube.resources import describe_amount
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.kube.validation import pod_problem
from flyte_fleet.placement.installation import Installation
from flyte_fleet.placement.placer import Placement

_REPORT_IT = (
    "Trust the real answer, not `flyte-fleet check`. This is a bug in flyte-fleet: report it with the stack file."
)
# One bug in the model can affect hundreds of pods.
_MOST_DISAGREEMENTS = 10


@dataclass(frozen=True)
class Comparison:
    """One pod, with the model's answer and the real one."""

    expected: Placement
    answer: Answer
    # The pools with a node that the scheduler would use.
    pools: frozenset[str]
    # The message with which the model of the fleet's policy refuses this very pod. A job is refused in its pods' place.
    refusal: str | None = None

    @cached_property
    def difference(self) -> str | None:
        """How the two answers differ, or None if they agree."""
        expected, answer = self.expected, self.answer
        assert expected.admitted
        # A cloud's own admission rules can also deny a pod, but the local server does not have them.
        invalid = expected.denied and pod_problem(expected.admitted, Demands.of(expected.admitted))
        if self.refusal and not invalid:
            if (answer.denied or "").endswith(f"denied request: {self.refusal}"):
                return None
            real = f"answers: {answer.denied}" if answer.denied else "admits it"
            return f"the model refuses it with: {self.refusal}. The API server {real}"
        if answer.admitted is None:
            return None if invalid else f"the API server refuses it: {answer.denied}"
        if invalid:
            return f"the API server admits it, and the model does not, since {invalid}"
        if self.pools != set(expected.schedulable):
            said = f" The scheduler says: {answer.message}" if set(expected.schedulable) - self.pools else ""
            return f"the scheduler finds {_names(self.pools)}, and the model {_names(expected.schedulable)}.{said}"
        real, modelled = _routing(answer.admitted), _routing(expected.admitted)
        if real != modelled:
            return f"after admission it {real}, and in the model it {modelled}"
        return None


@dataclass(frozen=True)
class Rehearsal:
    # 34 for a local server of Kubernetes 1.34.
    minor: int
    nodes: int
    manifests: int
    # One for each distinct pod.
    trials: tuple[Comparison, ...]
    findings: tuple[Finding, ...]

    def trial_of(self, placement: Placement) -> Comparison | None:
        return next((trial for trial in self.trials if trial.expected.pod == placement.pod), None)


def rehearse(cluster: Cluster, installation: Installation, placements: Sequence[Placement]) -> Rehearsal:
    """Load the installation into the cluster, and compare the real placement of each pod with the model's."""
    pool_of = {node.name: pool for pool, nodes in installation.pools.items() for node in nodes}
    refused = cluster.load([node for nodes in installation.pools.values() for node in nodes], installation.manifests)
    distinct = {json.dumps(each.pod, sort_keys=True): each for each in placements if each.pod is not None}
    answers = cluster.ask(map(json.loads, distinct))
    policy = read_refusal_policy(installation.manifests)

    def refusal(placement: Placement) -> str | None:
        return policy.refusal(placement.pod, placement.demands) if policy and placement.rejected is None else None

    trials = tuple(
        Comparison(expected, answer, frozenset(pool_of[node] for node in answer.nodes), refusal(expected))
        for expected, answer in zip(distinct.values(), answers, strict=True)
    )
    findings = (*(_refusal(*each) for each in refused), *_disagreements(trials), *_versions(cluster, installation))
    loaded = sum(not is_karpenters(manifest) for manifest in installation.manifests)
    return Rehearsal(cluster.plane.minor, len(pool_of), loaded, trials, findings)


def _refusal(manifest: Json, reason: str) -> Finding:
    message = f"the API server refuses the {manifest['kind']} {manifest['metadata']['name']}: {reason}"
    fix = "If the field comes from `flyte.pod_template` or a pool, correct it there. If not, report it as a bug."
    return finding("rehearsal-refused", message, fix)


def _disagreements(trials: Sequence[Comparison]) -> Iterator[Finding]:
    differing = [trial for trial in trials if trial.difference]
    for trial in differing[:_MOST_DISAGREEMENTS]:
        assert trial.expected.pod
        message = f"a pod that {_described(trial.expected.pod['spec'])}: {trial.difference}"
        yield finding("rehearsal-disagrees", message, _REPORT_IT)
    if len(differing) > _MOST_DISAGREEMENTS:
        message = f"the answers differ for {len(differing) - _MOST_DISAGREEMENTS} more pods"
        yield finding("rehearsal-disagrees", message, _REPORT_IT)


def _versions(cluster: Cluster, installation: Installation) -> Iterator[Finding]:
    local, real = cluster.plane.minor, installation.kubernetes_minor
    if real in (None, local):
        return
    message = f"the rehearsal ran on Kubernetes 1.{local}, and the cluster has 1.{real}"
    emitted = {each["apiVersion"] for each in installation.manifests if each["kind"] == "MutatingAdmissionPolicy"}
    if emitted - {cluster.plane.policy_api_version}:
        message += f". The routing policy was tested all the same, as {cluster.plane.policy_api_version}"
    yield finding(
        "rehearsal-version", message, f"To rehearse on 1.{real}, put its kube-apiserver and kube-scheduler on PATH."
    )


def _names(pools: Sequence[str] | frozenset[str]) -> str:
    return listed(sorted(pools), most=20) or "no pool"


def _described(spec: Json) -> str:
    requests = Demands.of(spec).requests
    amounts = [f"{describe_amount(name, amount)} {name}" for name, amount in sorted(requests.items())]
    return f"asks for {listed(amounts) or 'nothing'} and {_routing(spec)}"


def _routing(spec: PodSpec) -> str:
    """Describe the pod's node selector and affinity. Equal rules give equal text, whatever their order."""
    demands = Demands.of(spec)
    alternatives = " or ".join(f"({_rules((*term.labels, *term.fields))})" for term in demands.terms or ())
    preferences = ", ".join(f"{_rules(term.labels)} by {weight}" for weight, term in demands.preferences)
    clauses = {"selects": _rules(demands.selector), "requires": alternatives, "prefers": preferences}
    return "; ".join(f"{verb} {rules}" for verb, rules in clauses.items() if rules) or "selects no node"


def _rules(rules: Sequence[Requirement]) -> str:
    return ", ".join(sorted(f"{rule.key} {rule.operator} {' '.join(sorted(rule.values))}".strip() for rule in rules))
