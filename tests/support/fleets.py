"""Stacks for tests: small ones to edit, and seeded random ones."""

import random
from pathlib import Path

from flyte_fleet.assessment import assess
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.documents.document import Document
from flyte_fleet.documents.dump import dump
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.hardware.cards import CARDS
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.spec.reading import declare

KINDS = ("gke", "eks", "aks")
VERSIONS = {1: "1.16.8", 2: "2.0.42"}

CLUSTERS = {
    "gke": {"name": "ml", "location": "us-central1", "zones": ["us-central1-a", "us-central1-c"]},
    "gke-autopilot": {"name": "ml", "location": "us-central1"},
    "eks": {
        "name": "ml",
        "location": "us-east-1",
        "subnets": ["subnet-0a", "subnet-0b"],
        "node_identity": "arn:aws:iam::123456789012:role/ml-nodes",
        "autoscaler": "external",
    },
    "aks": {"name": "ml", "location": "eastus", "resource_group": "ml"},
}
# For each kind: a CPU machine, one with a small GPU, one with four of those, and one with A100s.
MACHINES = {
    "gke": ("n2-standard-16", "g2-standard-8", "g2-standard-48", "a2-ultragpu-1g"),
    "eks": ("m6i.4xlarge", "g6.2xlarge", "g6.12xlarge", "p4de.24xlarge"),
    "aks": ("Standard_D16s_v5", "Standard_NC8as_T4_v3", "Standard_NC64as_T4_v3", "Standard_NC24ads_A100_v4"),
}
SMALL_GPU = {"gke": "L4", "eks": "L4", "aks": "T4"}

_CPU_MACHINES = {
    "gke": "e2-standard-4 n2-standard-8 n2-standard-16 n2-highmem-8 n2-highcpu-32 c3-standard-44 t2a-standard-8",
    "eks": "m5.xlarge m6i.2xlarge m6i.4xlarge r6i.2xlarge c6i.8xlarge m7i.12xlarge m7g.2xlarge",
    "aks": "Standard_D4s_v5 Standard_D8s_v5 Standard_D16s_v5 Standard_E8s_v5 Standard_F32s_v2 Standard_D8ps_v5",
}
_GPU_MACHINES = {
    "gke": "g2-standard-4 g2-standard-8 g2-standard-32 g2-standard-24 g2-standard-48 g2-standard-96 n1-standard-8 "
    "a2-highgpu-1g a2-highgpu-4g a2-ultragpu-1g a2-ultragpu-2g "
    "a3-highgpu-8g a3-megagpu-8g a3-ultragpu-8g a4-highgpu-8g",
    "eks": "g4dn.xlarge g4dn.4xlarge g4dn.12xlarge g5.xlarge g5.16xlarge g5.12xlarge g5.48xlarge g6.2xlarge "
    "g6.12xlarge g6e.xlarge g5g.xlarge p4d.24xlarge p5.4xlarge p5.48xlarge p5en.48xlarge",
    "aks": "Standard_NC4as_T4_v3 Standard_NC16as_T4_v3 Standard_NC64as_T4_v3 Standard_NV36ads_A10_v5 "
    "Standard_NV72ads_A10_v5 Standard_NC24ads_A100_v4 Standard_NC96ads_A100_v4 Standard_NC40ads_H100_v5 "
    "Standard_ND96isr_H100_v5",
}
ZONES = {
    "gke": ["us-central1-a", "us-central1-b", "us-central1-c"],
    "eks": ["us-east-1a", "us-east-1b", "us-east-1c"],
    "aks": ["1", "2", "3"],
}
_TAINTS = (
    "dedicated=flyte:NoSchedule",
    "dedicated=ml:NoExecute",
    "gpu=true:NoSchedule",
    "example.com/team=vision:NoSchedule",
    "slow:PreferNoSchedule",
    "num-gpus=4:NoSchedule",
)


def fleet(kind="gke", major=1, minor=36, pools=None, flyte=None, cluster=None, **top_level):
    """Return a stack's data. By default its pools are cpu, gpu and gpu-x4."""
    if pools is None:
        pools = {
            name: {"machine": machine, "max": 4}
            for name, machine in zip(("cpu", "gpu", "gpu-x4"), MACHINES[kind], strict=False)
        }
    if flyte is None and "deploy" in top_level:
        # The database and the bucket are in a Secret, so that only tests of those get warnings about them.
        flyte = {"values": {"configuration": {"inlineSecretRef": "flyte-config"}}}
    return {
        "cluster": {"kind": kind, "version": f"1.{minor}", **CLUSTERS[kind], **(cluster or {})},
        "pools": pools,
        "flyte": {"version": VERSIONS[major], **(flyte or {})},
        **top_level,
    }


def k8s_values(**options):
    """Return the `flyte` keys that set options under plugins.k8s. Underscores stand for hyphens."""
    k8s = {name.replace("_", "-"): value for name, value in options.items()}
    return {"values": {"configuration": {"inline": {"plugins": {"k8s": k8s}}}}}


def assessed(data, root=Path()):
    return assess(declare(Document(data), root))


def write_stack(folder, data, name="test"):
    path = folder / f"Pulumi.{name}.yaml"
    path.write_text(dump({"config": {f"flyte-fleet:{key}": value for key, value in data.items()}}))
    return path


def random_fleet(seed, kind, major, pools=None, minor=36):
    """Return a valid random stack with that many pools, or with one to eight."""
    rng = random.Random(f"{seed} {kind} {major}")
    # Each fleet draws on only a few machines, so that it often has several pools of one GPU model.
    gpu_machines = _GPU_MACHINES[kind].split()
    start = rng.randrange(len(gpu_machines))
    gpu_machines = gpu_machines if pools and pools > 12 else (gpu_machines * 2)[start : start + 5]
    declared, models = {}, set()
    for number in range(pools or rng.randint(1, 8)):
        pool, card = _random_pool(rng, kind, gpu_machines)
        declared[f"pool-{number}"] = pool
        if card:
            models.add(f"{card.device}-shared" if "time_slices" in pool else card.model)
    flyte = {"default_accelerator": rng.choice(sorted(models))} if models else {}
    if major == 1:
        flyte["version"] = rng.choice(("1.13.2", "1.15.3", "1.16.8", "1.16.8"))
    if rng.random() < 0.2:
        flyte["pod_template"] = {"serviceAccountName": "tasks", "volumes": [{"name": "shm", "emptyDir": {}}]}
    return fleet(kind, major, minor, declared, flyte)


def _random_pool(rng, kind, gpu_machines):
    has_gpus = rng.random() < 0.7
    pool = {"machine": rng.choice(gpu_machines if has_gpus else _CPU_MACHINES[kind].split()), "max": rng.randint(1, 9)}
    card = PLATFORMS[kind].catalogue.find(pool["machine"]).card
    if has_gpus and card is None:
        card = CARDS["T4"]
        pool |= {"accelerator": "T4", "gpus": rng.choice((1, 2, 4))}
    if card and PLATFORMS[kind].partitions(card) and rng.random() < 0.3:
        pool["partition"] = rng.choice(PLATFORMS[kind].partitions(card))
    elif card and rng.random() < 0.1:
        pool["time_slices"] = rng.choice((2, 4))
    sometimes = (
        (0.25, {"spot": True}),
        (0.08, {"spot": True, "spot_for": "all"}),
        (0.12, {"opt_in": True}),
        (0.06, {"draining": True}),
        (0.08, {"small_tasks": "allow"}),
        (0.2, {"min": 1}),
        (0.02, {"min": 0, "max": 0}),
        (0.15, {"disk_gb": rng.choice((50, 500))}),
        (0.2, {"zones": rng.sample(ZONES[kind], rng.randint(1, 3))}),
        (0.3, {"labels": {"example.com/team": rng.choice(("vision", "true", "1"))}}),
        (0.4, {"taints": rng.sample(_TAINTS, rng.randint(1, 2))}),
        (0.1 if card else 0, {"taints": ["nvidia.com/gpu=true:NoSchedule"]}),
    )
    for chance, keys in sometimes:
        if rng.random() < chance:
            pool |= keys
    return pool, card


def random_task(rng, assessment):
    """Return a task that is sized for a random pool, and may name its accelerator, its partition or the pool."""
    pool = rng.choice(assessment.plan.pools).traits
    share = rng.choice((0.02, 0.1, 0.3, 0.6, 0.9, 0.97, 1.1))
    requests = TaskResources(
        gpus=min(pool.gpus, rng.choice((1, 1, 2, 4, 8))) or None,
        cpu=Quantity.parse(f"{max(int(pool.vcpus * 1000 * share * rng.uniform(0.5, 1)), 10)}m"),
        memory=Quantity.parse(f"{max(int(pool.memory_mib * share * rng.uniform(0.5, 1)), 16)}Mi"),
        ephemeral_storage=Quantity.parse(f"{rng.choice((1, 30, 120))}Gi") if rng.random() < 0.15 else None,
    )
    names_accelerator = pool.gpus and rng.random() < 0.6
    return Task(
        requests,
        accelerator=pool.accelerator if names_accelerator else None,
        partition=pool.partition if names_accelerator and rng.random() < 0.8 else None,
        interruptible=rng.random() < 0.4,
        pod_template_name=pool.name if rng.random() < (0.7 if pool.opt_in else 0.1) else None,
    )


KARPENTER = {"eks": "self-managed", "aks": "node-auto-provisioning"}


def karpenter_fleet(kind="eks", major=1, minor=36, pools=None, flyte=None, cluster=None, **top_level):
    """Return `fleet` with Karpenter as the provisioner of each pool that names none and is not `existing`."""
    data = fleet(kind, major, minor, pools, flyte, {"karpenter": KARPENTER[kind], **(cluster or {})}, **top_level)
    data["pools"] = {
        name: pool if "existing" in pool else {"provisioner": "karpenter", **pool}
        for name, pool in data["pools"].items()
    }
    return data


def mixed_fleet(seed, kind, major, pools=None, minor=36):
    """Return `random_fleet` with about two in three pools on Karpenter, some of them with several sizes."""
    data, rng = random_fleet(seed, kind, major, pools, minor), random.Random(f"{seed} karpenter")
    data["cluster"]["karpenter"] = KARPENTER[kind]
    machines = list(map(PLATFORMS[kind].catalogue.find, f"{_CPU_MACHINES[kind]} {_GPU_MACHINES[kind]}".split()))
    for pool in data["pools"].values():
        if pool.keys() & {"partition", "time_slices"} or rng.random() < 0.3:
            continue
        own = PLATFORMS[kind].catalogue.find(pool["machine"])
        alike = [other.name for other in machines if (other.card, other.arch) == (own.card, own.arch)]
        pool |= {"provisioner": "karpenter", "min": 0}
        if rng.random() < 0.4:
            pool["machine"] = [own.name, *rng.sample(alike, min(len(alike), 2))]
        if rng.random() < 0.12:
            pool["draining"] = True
    return data
