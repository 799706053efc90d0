"""Task pods with what real ones carry and a workload's keys cannot say."""

import copy
import os
import random

from flyte_fleet.keys import CAPACITY, ROLE
from flyte_fleet.kube.names import ZONE_LABEL
from flyte_fleet.kube.selectors import PREFERRED, REQUIRED
from flyte_fleet.placement.placer import Placer
from tests.support.fleets import fleet, random_fleet, random_task

# `make rehearse-all` sets this.
EVERYTHING = bool(os.environ.get("FLYTE_FLEET_REHEARSE_ALL"))

CPUS = ["50m", "500m", "1", "1.5", "3", "7", "30"]
MEMORIES = ["64Mi", "500M", "1.5Gi", "6Gi", "2e10", "100Gi"]


AUTOPILOT_POOLS = [
    {"accelerator": "L4"},
    {"accelerator": "L4", "gpus": 2},
    {"accelerator": "T4"},
    {"accelerator": "H100"},
    {"accelerator": "A100", "gpus": 1, "partition": "2g.10gb"},
    {"accelerator": "L4", "gpus": 1, "time_slices": 2},
    {"machine": "a2-ultragpu-2g"},
    {"machine": "n2-standard-16"},
    {"machine": "c3-standard-44"},
]


def any_fleet(seed, kind, major, pools=None, minor=36):
    if kind != "gke-autopilot":
        return random_fleet(seed, kind, major, pools, minor)
    rng = random.Random(seed)
    extras = [{}, {}, {}, {"spot": True}, {"spot": True, "spot_for": "all"}, {"opt_in": True}]
    chosen = [AUTOPILOT_POOLS[0], *rng.sample(AUTOPILOT_POOLS, (pools or rng.randint(2, 8)) - 1)]
    declared = {f"pool-{number}": pool | rng.choice(extras) for number, pool in enumerate(chosen)}
    return fleet(kind, major, minor, declared, {"default_accelerator": "L4"})


def random_pods(rng, assessment, count):
    installation = assessment.plan.installation
    placer = Placer(installation)
    nodes = [node for nodes in installation.pools.values() for node in nodes]
    built = (placer.place(random_task(rng, assessment)).pod for _ in range(count * 20))
    pods = [copy.deepcopy(pod) for _, pod in zip(range(count), filter(None, built), strict=False)]
    for pod in pods:
        for vary in rng.sample(VARIATIONS, rng.choice([0, 1, 1, 2, 3])):
            vary(rng, pod["spec"], nodes)
    return pods


def container(rng, spec, **fields):
    name = f"extra-{len(spec['containers']) + len(spec.get('initContainers') or ())}"
    amounts = {"cpu": rng.choice(CPUS), "memory": rng.choice(MEMORIES)}
    return {"name": name, "image": "extra", "resources": {rng.choice(["requests", "limits"]): amounts}, **fields}


def second_container(rng, spec, nodes):
    spec["containers"].append(container(rng, spec))


def init_container(rng, spec, nodes):
    spec.setdefault("initContainers", []).append(container(rng, spec))


def sidecar(rng, spec, nodes):
    spec.setdefault("initContainers", []).append(container(rng, spec, restartPolicy="Always"))


def zone_selector(rng, spec, nodes):
    spec.setdefault("nodeSelector", {})[ZONE_LABEL] = rng.choice(nodes).labels.get(ZONE_LABEL, "nowhere")


def node_affinity(spec):
    return spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})


def rule(rng, nodes):
    labels = rng.choice(nodes).labels
    key = ZONE_LABEL if ZONE_LABEL in labels and rng.random() < 0.4 else rng.choice(sorted(labels))
    operator = rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
    return {"key": key, "operator": operator} | ({"values": [labels[key]]} if operator.endswith("In") else {})


def terms(spec):
    return node_affinity(spec).setdefault(REQUIRED, {"nodeSelectorTerms": [{}]})["nodeSelectorTerms"]


def own_requirement(rng, spec, nodes):
    for term in terms(spec):
        term.setdefault("matchExpressions", []).append(rule(rng, nodes))


def own_alternative(rng, spec, nodes):
    terms(spec).append({"matchExpressions": [rule(rng, nodes)]})


def own_preference(rng, spec, nodes):
    preference = {"weight": 5, "preference": {"matchExpressions": [rule(rng, nodes)]}}
    node_affinity(spec).setdefault(PREFERRED, []).append(preference)


def named_node(rng, spec, nodes):
    terms(spec)[0]["matchFields"] = [{"key": "metadata.name", "operator": "NotIn", "values": [rng.choice(nodes).name]}]


def tolerates_everything(rng, spec, nodes):
    spec.setdefault("tolerations", []).append({"operator": "Exists"})


def repeats_tolerations(rng, spec, nodes):
    spec["tolerations"] = spec["tolerations"] * 2


def loses_gpu_tolerations(rng, spec, nodes):
    spec["tolerations"] = [one for one in spec["tolerations"] if one.get("key") in (ROLE, CAPACITY)]


def anti_affinity(rng, spec, nodes):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "other"}}}
    spec.setdefault("affinity", {})["podAntiAffinity"] = {REQUIRED: [term]}


VARIATIONS = [
    *(second_container, init_container, sidecar, zone_selector, own_requirement) * 2,
    *(own_alternative, own_preference, named_node, tolerates_everything, anti_affinity),
    *(repeats_tolerations, loses_gpu_tolerations),
]
