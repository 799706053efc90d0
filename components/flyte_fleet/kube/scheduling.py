"""The scheduler's filters for empty nodes: taints, selectors, node affinity and resources."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import describe_amount
from flyte_fleet.kube.selectors import Requirement, Term
from flyte_fleet.kube.taints import Taint, Toleration
from flyte_fleet.kube.tolerations import TolerationGroup, Tolerations


@dataclass(frozen=True)
class FilterFailure:
    """One reason why the scheduler would not put a pod on a node."""

    kind: Literal["taint", "label", "resource"]
    # The taint, the unmet requirement, or the resource's name.
    subject: Taint | Requirement | str
    message: str


def filter_failures(demands: Demands, node: Node) -> list[FilterFailure]:
    """Return every reason why the pod cannot run on the node. The real scheduler reports only the first."""
    found = [
        FilterFailure("taint", taint, f"the pod does not tolerate the taint {taint}")
        for taint in node.taints
        if taint.repels and not demands.tolerations.tolerates(taint)
    ]
    unmet = Term(demands.selector).unmet(node.name, node.labels)
    if demands.terms is not None:
        alternatives = [term.unmet(node.name, node.labels) for term in demands.terms if term.labels or term.fields]
        if not alternatives:
            found.append(FilterFailure("label", "", "the pod's required node affinity is empty, and matches no node"))
        else:
            unmet.extend(sorted(alternatives, key=len)[0])
    for rule in dict.fromkeys(unmet):
        has = f"has {rule.key}={node.labels[rule.key]}" if rule.key in node.labels else "lacks that label"
        found.append(FilterFailure("label", rule, f"the pod needs {rule}, and the node {has}"))
    for name, asked in demands.requests.items():
        offered = node.allocatable.get(name, 0)
        if asked > offered:
            message = f"the pod asks for {describe_amount(name, asked)} {name}, and the node offers "
            found.append(
                FilterFailure("resource", name, message + (describe_amount(name, offered) if offered else "none"))
            )
    return found


class NodeIndex:
    """Applies the same filters as `filter_failures` to many nodes at once.

    For speed, a set of nodes is an integer with one bit for each node.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self._all = (1 << len(nodes)) - 1
        self._taints: dict[str, dict[str, set[Taint]]] = {}
        for taint in {taint for node in nodes for taint in node.taints if taint.repels}:
            self._taints.setdefault(taint.key, {}).setdefault(taint.value, set()).add(taint)
        self._untolerated: dict[TolerationGroup, dict[frozenset[Taint], int]] = {}
        self._tolerated: dict[tuple[TolerationGroup, tuple[Toleration, ...]], int] = {}
        self._labelled: dict[str, dict[str | None, int]] = {}
        self._allocatable: dict[str, tuple[list[int], list[int]]] = {}

    def feasible(self, demands: Demands) -> Iterator[int]:
        """Yield the position of each node that the pod can run on."""
        found = self._tolerated_nodes(demands.tolerations) & self._matching(demands.selector)
        for name, asked in demands.requests.items():
            found &= self._with_at_least(name, asked)
        if found and demands.terms is not None:
            alternatives = 0
            for term in demands.terms:
                alternatives |= self._matching_term(term)
            found &= alternatives
        while found:
            lowest = found & -found
            yield lowest.bit_length() - 1
            found ^= lowest

    def _tolerated_nodes(self, tolerations: Tolerations) -> int:
        """Return the nodes whose taints are all tolerated."""
        key = tolerations.shared, tolerations.own.members
        if key not in self._tolerated:
            own = {taint for toleration in tolerations.own.members for taint in self._tolerated_by(toleration)}
            self._tolerated[key] = sum(
                nodes for left, nodes in self._by_untolerated_taints(tolerations.shared).items() if left <= own
            )
        return self._tolerated[key]

    def _by_untolerated_taints(self, shared: TolerationGroup) -> dict[frozenset[Taint], int]:
        """Group the nodes by the taints that the shared tolerations do not cover."""
        if shared not in self._untolerated:
            groups = self._untolerated[shared] = defaultdict(int)
            tolerated = {taint for toleration in shared.members for taint in self._tolerated_by(toleration)}
            for position, node in enumerate(self.nodes):
                groups[frozenset(t for t in node.taints if t not in tolerated and t.repels)] |= 1 << position
        return self._untolerated[shared]

    def _tolerated_by(self, toleration: Toleration) -> Iterator[Taint]:
        for by_value in [self._taints.get(toleration.key, {})] if toleration.key else self._taints.values():
            for taints in (
                by_value.values() if toleration.operator == "Exists" else [by_value.get(toleration.value, ())]
            ):
                yield from filter(toleration.tolerates, taints)

    def _matching_term(self, term: Term) -> int:
        if not term.fields:
            return self._matching(term.labels) if term.labels else 0
        return sum(1 << at for at, node in enumerate(self.nodes) if term.matches(node.name, node.labels))

    def _matching(self, rules: Sequence[Requirement]) -> int:
        found = self._all
        for rule in rules:
            by_value = self._by_value(rule.key)
            if rule.operator in ("In", "NotIn"):
                named = sum(by_value.get(value, 0) for value in set(rule.values))
                found &= named if rule.operator == "In" else ~named
            else:
                found &= sum(nodes for value, nodes in by_value.items() if rule.admits(value))
        return found

    def _by_value(self, key: str) -> dict[str | None, int]:
        if key not in self._labelled:
            by_value = self._labelled[key] = defaultdict(int)
            for position, node in enumerate(self.nodes):
                by_value[node.labels.get(key)] |= 1 << position
        return self._labelled[key]

    def _with_at_least(self, name: str, asked: int) -> int:
        """Return the nodes that have at least this much of a resource."""
        if name not in self._allocatable:
            by_amount: dict[int, int] = defaultdict(int)
            for position, node in enumerate(self.nodes):
                by_amount[node.allocatable.get(name, 0)] |= 1 << position
            amounts, at_least = sorted(by_amount), [0]
            for amount in reversed(amounts):
                at_least.append(at_least[-1] | by_amount[amount])
            self._allocatable[name] = amounts, at_least[::-1]
        amounts, at_least = self._allocatable[name]
        return at_least[bisect_left(amounts, asked)]
