"""A pod's tolerations, indexed so that those which many pods share are read only once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from flyte_fleet.documents.document import Json
from flyte_fleet.kube.taints import Taint, Toleration


class TolerationGroup:
    """A list of tolerations with constant-time look-ups. Groups compare by identity, so they are cheap dict keys."""

    def __init__(self, tolerations: Iterable[Toleration] = ()) -> None:
        self.members = tuple(tolerations)

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(toleration.key for toleration in self.members)

    @cached_property
    def pairs(self) -> frozenset[tuple[str, str]]:
        return frozenset((toleration.key, toleration.value) for toleration in self.members)

    @cached_property
    def texts(self) -> frozenset[str]:
        """Return each toleration as `key=value:Effect`."""
        return frozenset(f"{toleration.key}={toleration.value}:{toleration.effect}" for toleration in self.members)

    @cached_property
    def problem(self) -> str | None:
        """Return the first reason for which the API server would refuse one of the tolerations."""
        return next(filter(None, map(Toleration.problem, self.members)), None)

    @cached_property
    def _by_pair(self) -> dict[tuple[str, str | None], list[Toleration]]:
        index: dict[tuple[str, str | None], list[Toleration]] = {}
        for toleration in dict.fromkeys(self.members):
            value = None if toleration.operator == "Exists" else toleration.value
            index.setdefault((toleration.key, value), []).append(toleration)
        return index

    def tolerates(self, taint: Taint) -> bool:
        for pair in ((taint.key, taint.value), (taint.key, None), ("", taint.value), ("", None)):
            if pair in self._by_pair and any(toleration.tolerates(taint) for toleration in self._by_pair[pair]):
                return True
        return False


@dataclass(frozen=True)
class Tolerations:
    """The tolerations that a pod shares with other pods, and the few that are its own."""

    shared: TolerationGroup
    own: TolerationGroup

    def __iter__(self) -> Iterator[Toleration]:
        return chain(self.shared.members, self.own.members)

    def tolerates(self, taint: Taint) -> bool:
        return self.shared.tolerates(taint) or self.own.tolerates(taint)

    def has_key(self, key: str) -> bool:
        return key in self.shared.keys or key in self.own.keys

    def has_pair(self, key: str, value: str) -> bool:
        return (key, value) in self.shared.pairs or (key, value) in self.own.pairs

    def plus(self, added: Iterable[Toleration]) -> Tolerations:
        return Tolerations(self.shared, TolerationGroup((*self.own.members, *added)))


class TolerationReader:
    """Reads pods' lists of tolerations.

    Flyte copies whole lists from its config into each pod, and on a large fleet those hold thousands of entries.
    Where a pod has one of the `shared` lists, the reader skips it and reuses what it learned from an earlier pod.
    """

    def __init__(self, shared: Iterable[list[Json]] = ()) -> None:
        self._lists = {id(manifests[0]): manifests for manifests in shared if manifests}
        self._groups: dict[tuple[int, ...], TolerationGroup] = {}

    def read(self, manifests: Sequence[Json] | None) -> Tolerations:
        found: list[int] = []
        own: list[Toleration] = []
        at = 0
        while manifests and at < len(manifests):
            first = manifests[at]
            known = self._lists.get(id(first))
            if known and manifests[at : at + len(known)] == known:
                found.append(id(first))
                at += len(known)
            else:
                own.append(Toleration.from_manifest(first))
                at += 1
        key = tuple(found)
        if key not in self._groups:
            self._groups[key] = TolerationGroup(Toleration.from_manifest(one) for i in key for one in self._lists[i])
        return Tolerations(self._groups[key], TolerationGroup(own))


# The reader for pods that share nothing.
PLAIN_READER = TolerationReader()
