"""The interface to one way in which a pool gets its nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet.clouds.platform import Platform
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.quantity import MIB
from flyte_fleet.kube.resources import CPU, GPU, MEMORY, Amounts
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.machines import HardwareReader
from flyte_fleet.spec.model import PoolSpec
from flyte_fleet.spec.pool_rules import PoolEntry


class Provisioner:
    """Nothing else asks which provisioner a pool has. The proof and `diff` read the PoolTraits that `plan` gives it."""

    # What `diff` calls it when a pool moves from one provisioner to another.
    name: str

    def serves(self, pool: PoolSpec, platform: Platform) -> bool:
        """Return whether this provisioner is the one for the pool. The first in the registry that says so gets it."""
        raise NotImplementedError

    # Reading the stack file.

    def read_hardware(self, reader: HardwareReader) -> Hardware:
        """Return what the pool's nodes are made of."""
        return reader.hardware(reader.machines())

    def check(self, entry: PoolEntry) -> None:
        """Record an error for each key that this provisioner lacks or cannot honour."""
        raise NotImplementedError

    # Planning.

    def plan(self, name: str, declaration: Declaration) -> PlannedPool:
        """Return the pool with its labels, taints, nodes and traits. `plan.pools.build_pool` does most of the work."""
        raise NotImplementedError

    def nodes_at_zero(self, pool: PlannedPool, declaration: Declaration) -> tuple[Node, ...] | None:
        """Return the nodes that the autoscaler expects of the pool while it is empty, or None if nothing scales it."""
        return pool.nodes

    def largest_node(self, pool: PlannedPool, declaration: Declaration) -> Amounts:
        """Return the most of each resource that a node of the pool can have. A resource that is not known is left out.

        `fail_fast` refuses tasks by this, so it must never be too low.
        """
        machines = [machine for size in pool.sizes for machine in size.hardware.machines]
        return {
            GPU: max(size.hardware.advertised_gpus for size in pool.sizes),
            CPU: max(machine.vcpus for machine in machines) * 1000,
            MEMORY: max(machine.memory_mib for machine in machines) * MIB,
        }

    def manifests(self, pool: PlannedPool, declaration: Declaration) -> tuple[Json, ...]:
        """Return the Kubernetes objects that the pool needs, besides its PodTemplate. A value may be a Deferred."""
        return ()

    def advise(self, pools: Sequence[PlannedPool], declaration: Declaration) -> Iterator[Finding]:
        """Yield warnings about this provisioner's pools, of which there is at least one."""
        return iter(())

    # Editing a pool. The fields are by stack-file key, and `diff` compares them between the old plan and the new.

    def replacing_fields(self, pool: PlannedPool, declaration: Declaration) -> dict[str, object]:
        """Return each value whose change deletes the pool's nodes and creates others."""
        return {}

    def updating_fields(self, pool: PlannedPool, declaration: Declaration) -> dict[str, object]:
        """Return each value whose change is applied in place."""
        return {}

    def initial_nodes(self, pool: PlannedPool, declaration: Declaration) -> int:
        """Return how many nodes have to start before a new pool counts as created."""
        return 0

    def advise_on_edit(
        self, old: PlannedPool, new: PlannedPool, is_in_place: bool, declaration: Declaration
    ) -> Iterator[Finding]:
        """Yield warnings about side effects of an edit. `declaration` is the new one."""
        return iter(())
