"""`make bench-policy`: what the routing policy adds to creating a pod, and how long a rehearsal takes."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median

from flyte_fleet.commands.rehearse.api import path_of
from flyte_fleet.commands.rehearse.cluster import Cluster
from flyte_fleet.commands.rehearse.control_plane import PROGRAMS, control_plane
from flyte_fleet.commands.rehearse.signals import exit_on_termination
from flyte_fleet.commands.rehearse.toolchain.programs import ensure_programs
from flyte_fleet.documents.document import Document, Json
from flyte_fleet.findings import FleetError
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.placement.placer import Placer
from flyte_fleet.plan.planner import make_plan
from flyte_fleet.spec.reading import declare

ROOT = Path(__file__).absolute().parents[1]
ROUNDS, PODS_A_ROUND = 3, 100
MOST_SLOWDOWN_AT_40_POOLS, MOST_REHEARSAL_SECONDS = 3, 20
MACHINES = [
    *(f"g2-standard-{vcpus}" for vcpus in (4, 8, 12, 16, 24, 32, 48, 96)),
    *(f"a2-highgpu-{gpus}g" for gpus in (1, 2, 4, 8)),
    *(f"n2-{shape}-{vcpus}" for shape in ("standard", "highmem") for vcpus in (4, 8, 16, 32)),
]
SMALL_TASK = Task(TaskResources(1, Quantity.parse("1"), Quantity.parse("2Gi")), accelerator="L4", interruptible=True)
_NAMES = (f"pod-{number}" for number in count())


def wide_fleet(pools: int, taints: int = 0) -> Json:
    """Every machine on demand and on spot, over and over. Nearly every pool has a smaller one below it.

    Each pool has `taints` taints that no other pool has.
    """
    kinds = cycle({"machine": machine, "max": 4, "spot": spot} for spot in (False, True) for machine in MACHINES)
    return {
        "deploy": "none",
        "cluster": {"kind": "gke", "name": "wide", "location": "us-central1-a", "version": "1.36"},
        "pools": {
            f"pool-{number:03}": pool | {"taints": [f"p{number}-t{taint}=yes:NoSchedule" for taint in range(taints)]}
            for number, pool in enumerate(islice(kinds, pools))
        },
        "flyte": {"version": "1.16.8", "default_accelerator": "L4"},
    }


def creation_times(cluster: Cluster, manifests: list[Json], spec: Json, expected: Json) -> list[float]:
    """Of real pods, stored in etcd, which no scheduler picks up."""
    if refused := cluster.load([], manifests):
        sys.exit(f"The API server refuses a manifest: {refused[0][1]}")
    # The server notices within a second that the policy which `load` waited for is gone.
    time.sleep(2)
    times = []
    for name in islice(_NAMES, PODS_A_ROUND):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec | {"schedulerName": "none"}}
        started = time.perf_counter()
        stored = cluster.plane.api.create(pod)
        times.append(time.perf_counter() - started)
        cluster.plane.api.delete(path_of(stored))
        if stored["spec"].get("affinity") != expected.get("affinity"):
            sys.exit("The pod was not changed as the model says, so these times would mean nothing.")
    return times


def slowdown(cluster: Cluster, pools: int) -> float:
    installation = make_plan(declare(Document(wide_fleet(pools)), ROOT)).installation
    placement = Placer(installation).place(SMALL_TASK)
    if not placement.pod or not placement.admitted or placement.admitted == placement.pod["spec"]:
        sys.exit("The policy has nothing to do for this task, so these times would mean nothing.")
    spec = placement.pod["spec"]
    policy = [each for each in installation.manifests if each["kind"].startswith("MutatingAdmissionPolicy")]
    plain, routed = [], []
    for _ in range(ROUNDS):
        plain += creation_times(cluster, [], spec, spec)
        routed += creation_times(cluster, policy, spec, dict(placement.admitted))
    before, after = median(plain) * 1000, median(routed) * 1000
    print(f"{pools:4} pools: {before:.1f} ms without the policy, {after:.1f} ms with it: {after / before:.2f} times")
    return after / before


def rehearsal_seconds() -> float:
    started = time.perf_counter()
    command = [str(Path(sys.executable).with_name("flyte-fleet")), "rehearse", "local"]
    subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def main() -> int:
    with exit_on_termination(), control_plane(ensure_programs(PROGRAMS)) as plane:
        print(f"Kubernetes 1.{plane.minor}, {os.cpu_count()} cores. Median of creating {ROUNDS * PODS_A_ROUND} pods:")
        cluster = Cluster(plane)
        at_40 = slowdown(cluster, 40)
        slowdown(cluster, 400)
    seconds = [rehearsal_seconds() for _ in range(ROUNDS)]
    print(f"flyte-fleet rehearse local: {median(seconds):.1f} s, and {max(seconds):.1f} s at worst of {ROUNDS}")
    if at_40 > MOST_SLOWDOWN_AT_40_POOLS or median(seconds) > MOST_REHEARSAL_SECONDS:
        print(f"Over the budget of {MOST_SLOWDOWN_AT_40_POOLS} times at 40 pools and {MOST_REHEARSAL_SECONDS} s.")
        return 1
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except FleetError as error:
        sys.exit(str(error))
