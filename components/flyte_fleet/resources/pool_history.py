"""What Pulumi's state remembers about each pool: whether it has ever been seen working.

GKE and AKS report a pool whose creation failed just as they report one that ran out of machines later, and a refresh
makes Pulumi forget the failure. So the fleet keeps its own history, in two places, because a component can save its
outputs only once in an update, and nothing can be saved after a resource has failed:

- Before any pool is created, `NodePools` saves an entry for every pool, with the number of the update that creates it.
- When a pool has passed its check, its `PoolRecord` saves that number.

A pool has started if the two numbers match. A pool that is created again gets a new number, which voids its record.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Literal

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.resources.state import StackState

NODE_POOLS = "flyte-fleet:index:NodePools"
POOL_RECORD = "flyte-fleet:index:PoolRecord"


@dataclass
class Entry:
    # `unfinished`: no update has seen the pool working since its creation began.
    # `inherited`: the pool is older than the history, as those of flyte-fleet 0.1.0 are.
    status: Literal["unfinished", "started", "inherited"]
    update: int


@dataclass(frozen=True)
class ClusterPools:
    """One cluster's pools at the start of an update. Every name is a pool's name in the cloud."""

    cluster: str
    entries: Mapping[str, Entry]
    # The pools that this update creates.
    new: Collection[str]
    # The working pools that this update would delete, in this cluster and in one that the fleet is leaving.
    outgoing: Collection[str]
    outgoing_elsewhere: Collection[str]
    # The user has deleted a working pool by hand, which is how they vouch for the pool that replaces it.
    lost_working_pool: bool
    # An inherited pool counts as started only if no pool would be deleted on the strength of that guess.
    trusts_inherited: bool

    def has_started(self, name: str) -> bool:
        status = self.entries[name].status
        return status == "started" or (status == "inherited" and self.trusts_inherited)

    def is_in_doubt(self, name: str) -> bool:
        """Return whether an earlier update stopped while it created the pool, and the user has not vouched for it."""
        is_vouched_for = self.lost_working_pool and not (self.outgoing or self.outgoing_elsewhere)
        return self.entries[name].status == "unfinished" and name not in self.new and not is_vouched_for

    def record(self, name: str) -> Json:
        """Return the outputs of the `PoolRecord` which says that this pool has started."""
        return {"cluster": self.cluster, "name": name, "update": self.entries[name].update}


class PoolHistory:
    """The entries of one fleet, by the cluster's digest and then by the pool's name in the cloud."""

    def __init__(self, fleet: str, state: StackState) -> None:
        saved = dig(state.outputs(NODE_POOLS, fleet), "history") or {}
        self._clusters: dict[str, dict[str, Entry]] = {
            cluster: {name: Entry(entry["status"], int(entry["update"])) for name, entry in entries.items()}
            for cluster, entries in saved.items()
        }
        self._records = [record for record in state.named(f"{fleet}/", POOL_RECORD).values() if record]
        for record in self._records:
            entry = self._clusters.get(record["cluster"], {}).get(record["name"])
            if entry and entry.update == record["update"]:
                entry.status = "started"

    @property
    def is_empty(self) -> bool:
        return not self._clusters

    def knows(self, cluster: str) -> bool:
        """Return whether the fleet has ever had pools in this cluster."""
        return cluster in self._clusters

    def have_started(self, cluster: str, names: Collection[str]) -> bool:
        entries = self._clusters.get(cluster, {})
        return all(name in entries and entries[name].status == "started" for name in names)

    def begin_update(
        self, cluster: str, planned: Collection[str], in_state: Collection[str], live: Collection[str] | None
    ) -> ClusterPools:
        """Compare the history with the stack and the cloud. `live` is None if the cloud's pools were not listed."""
        before = self._clusters.get(cluster, {})
        if live is not None:
            present = set(live)
        else:
            present = {*before, *in_state} if self.is_empty or self.knows(cluster) else set()
        # The state alone cannot tell: it may not show this update's refresh yet.
        new = set(planned) - (present & set(in_state))
        numbers = [entry.update for entry in before.values()] + [int(record["update"]) for record in self._records]
        update = max(numbers, default=0) + 1
        entries = {name: Entry("inherited", 0) for name in in_state if name in present}
        entries |= {name: entry for name, entry in before.items() if name in present}
        entries |= {name: Entry("unfinished", update) for name in new}

        unfinished = {name for name, entry in before.items() if entry.status == "unfinished"}
        elsewhere = [record["name"] for record in self._records if record["cluster"] != cluster]
        return ClusterPools(
            cluster=cluster,
            entries=entries,
            new=new,
            outgoing=sorted(entries.keys() - planned - unfinished),
            outgoing_elsewhere=sorted(elsewhere),
            lost_working_pool=bool(before.keys() - present - unfinished),
            trusts_inherited=live is not None and not elsewhere and present <= {*planned, *unfinished},
        )

    def outputs(self, pools: ClusterPools) -> Json:
        """Return the outputs of `NodePools`. They keep other clusters, since the stack may move back to one."""
        clusters = {**self._clusters, pools.cluster: pools.entries}
        return {"history": {key: {name: asdict(each[name]) for name in each} for key, each in clusters.items()}}
