"""What a pod needs from a node: resources, labels and tolerated taints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from flyte_fleet.documents.document import dig
from flyte_fleet.kube.resources import CPU, MEMORY, Amounts, is_extended, read_amounts
from flyte_fleet.kube.selectors import PREFERRED, REQUIRED, Requirement, Term
from flyte_fleet.kube.taints import Toleration
from flyte_fleet.kube.tolerations import PLAIN_READER, TolerationReader, Tolerations

PodSpec = Mapping[str, Any]


@dataclass(frozen=True)
class Demands:
    """The parts of a pod spec that the scheduler matches against nodes."""

    # This includes resources that a container requests with a quantity of zero.
    requests: Amounts
    tolerations: Tolerations
    selector: tuple[Requirement, ...]
    # A node must match one of these terms. None when the pod has no required node affinity.
    terms: tuple[Term, ...] | None
    preferences: tuple[tuple[int, Term], ...] = ()

    @staticmethod
    def of(spec: PodSpec, reader: TolerationReader = PLAIN_READER) -> Demands:
        """Read a pod spec. Raises ValueError if a quantity is invalid."""
        return Demands(pod_requests(spec), reader.read(spec.get("tolerations")), *_selection(spec))

    def after_mutation(self, before: PodSpec, after: PodSpec, reader: TolerationReader = PLAIN_READER) -> Demands:
        """Return the demands after a change that leaves the containers alone."""
        same = after.get("tolerations") is before.get("tolerations")
        tolerations = self.tolerations if same else reader.read(after.get("tolerations"))
        return Demands(self.requests, tolerations, *_selection(after))

    def with_extended_resource_tolerations(self) -> Demands:
        """Add the tolerations of the ExtendedResourceToleration admission plugin, which GKE, EKS and AKS enable."""
        added = tuple(Toleration(name, "Exists", "", "NoSchedule") for name in self.requests if is_extended(name))
        return replace(self, tolerations=self.tolerations.plus(added)) if added else self

    def requirements(self) -> list[Requirement]:
        """Return every label requirement, from the node selector and from all required affinity terms."""
        return [*self.selector, *(rule for term in self.terms or () for rule in term.labels)]

    def preference_for(self, name: str, labels: Mapping[str, str]) -> int:
        """Return the total weight of the preferred affinity terms that a node matches."""
        return sum(weight for weight, term in self.preferences if term.matches(name, labels))


def _selection(spec: PodSpec) -> tuple[tuple[Requirement, ...], tuple[Term, ...] | None, tuple[tuple[int, Term], ...]]:
    required = dig(spec, "affinity", "nodeAffinity", REQUIRED)
    return (
        tuple(Requirement(key, "In", (value,)) for key, value in (spec.get("nodeSelector") or {}).items()),
        None if required is None else tuple(map(Term.from_manifest, required.get("nodeSelectorTerms") or ())),
        tuple(
            (preferred.get("weight") or 0, Term.from_manifest(preferred.get("preference") or {}))
            for preferred in dig(spec, "affinity", "nodeAffinity", PREFERRED) or ()
        ),
    )


def container_requests(container: Mapping[str, Any]) -> dict[str, int]:
    """Return a container's requests. As in the API server, a limit without a request is also the request."""
    resources = container.get("resources") or {}
    return read_amounts({**(resources.get("limits") or {}), **(resources.get("requests") or {})})


def is_sidecar(init_container: Mapping[str, Any]) -> bool:
    return init_container.get("restartPolicy") == "Always"


def pod_requests(spec: PodSpec) -> dict[str, int]:
    """Return a pod's total requests, as the scheduler adds them up.

    An init container counts together with the sidecars that started before it.
    """
    total: Counter[str] = Counter()
    start_up: dict[str, int] = {}
    for container in spec.get("initContainers") or ():
        requests = container_requests(container)
        for name, amount in requests.items():
            start_up[name] = max(start_up.get(name, 0), total[name] + amount)
        if is_sidecar(container):
            total.update(requests)
    for container in spec.get("containers") or ():
        total.update(container_requests(container))
    for name, amount in start_up.items():
        total[name] = max(total[name], amount)
    for name, amount in read_amounts(dig(spec, "resources", "requests")).items():
        if name in (CPU, MEMORY):
            total[name] = amount
    total.update(read_amounts(spec.get("overhead")))
    return dict(total)
