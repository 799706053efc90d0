"""What a pod asks of a node."""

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
    # Holds a resource that a container names with a quantity of zero, too.
    requests: Amounts
    tolerations: Tolerations
    selector: tuple[Requirement, ...]
    # Alternatives. None when the pod has no required node affinity.
    terms: tuple[Term, ...] | None
    preferences: tuple[tuple[int, Term], ...] = ()

    @staticmethod
    def of(spec: PodSpec, reader: TolerationReader = PLAIN_READER) -> Demands:
        """Raises ValueError on a bad quantity."""
        return Demands(pod_requests(spec), reader.read(spec.get("tolerations")), *_selection(spec))

    def after_mutation(self, before: PodSpec, after: PodSpec, reader: TolerationReader = PLAIN_READER) -> Demands:
        """Return the demands after a change that leaves the containers alone."""
        same = after.get("tolerations") is before.get("tolerations")
        tolerations = self.tolerations if same else reader.read(after.get("tolerations"))
        return Demands(self.requests, tolerations, *_selection(after))

    def with_extended_resource_tolerations(self) -> Demands:
        """After the admission plugin ExtendedResourceToleration, which GKE, EKS and AKS all turn on."""
        added = tuple(Toleration(name, "Exists", "", "NoSchedule") for name in self.requests if is_extended(name))
        return replace(self, tolerations=self.tolerations.plus(added)) if added else self

    def requirements(self) -> list[Requirement]:
        """Every label rule that binds the pod, whichever alternative it is in."""
        return [*self.selector, *(rule for term in self.terms or () for rule in term.labels)]

    def preference_for(self, name: str, labels: Mapping[str, str]) -> int:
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
    """The API server gives a resource that has only a limit a request of the same size."""
    resources = container.get("resources") or {}
    return read_amounts({**(resources.get("limits") or {}), **(resources.get("requests") or {})})


def is_sidecar(init_container: Mapping[str, Any]) -> bool:
    return init_container.get("restartPolicy") == "Always"


def pod_requests(spec: PodSpec) -> dict[str, int]:
    """As the scheduler adds them: an init container runs beside the sidecars that started before it."""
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
