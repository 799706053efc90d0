"""The model against a real API server and scheduler, on seeded random fleets."""

import random
from collections import Counter
from itertools import product

import pytest

from flyte_fleet.commands.rehearse.comparison import rehearse
from flyte_fleet.kube.names import ZONE_LABEL
from flyte_fleet.kube.pods import is_sidecar
from flyte_fleet.placement.placer import Placer
from tests.commands.rehearse.pods import EVERYTHING, any_fleet, random_pods
from tests.support.fleets import MACHINES, assessed, mixed_fleet

pytestmark = pytest.mark.slow

KINDS = ("gke", "eks", "aks", "gke-autopilot")
SEEDS, PODS_A_FLEET, LEAST_PODS = (10, 60, 2000) if EVERYTHING else (1, 50, 200)


def features(trial):
    spec, admitted = trial.expected.pod["spec"], trial.answer.admitted or {}
    inits = spec.get("initContainers") or ()
    present = {
        "pods": True,
        "with a pool": trial.pools,
        "with several pools": len(trial.pools) > 1,
        "with no pool": not trial.pools,
        "changed by the policy": any(admitted.get(key) != spec.get(key) for key in ("affinity", "nodeSelector")),
        "with a sidecar": any(map(is_sidecar, inits)),
        "with an init container": not all(map(is_sidecar, inits)),
        "tied to a zone": ZONE_LABEL in str(spec),
    }
    return [name for name, holds in present.items() if holds]


def test_the_scheduler_and_the_model_agree_on_every_pool(cluster):
    seen, on_pools = Counter(), 0
    for number, (seed, kind, major) in enumerate(product(range(SEEDS), KINDS, (1, 2))):
        # Every fifth fleet is on a cluster too old for the policy.
        assessment = assessed(any_fleet(number, kind, major, minor=34 if seed % 5 == 4 else 36))
        installation = assessment.plan.installation
        pods = random_pods(random.Random(number), assessment, PODS_A_FLEET)
        rehearsal = rehearse(cluster, installation, list(map(Placer(installation).place_pod, pods)))
        errors = [found.message for found in rehearsal.findings if found.severity == "error"]
        assert errors == [], f"fleet {number} on {kind} and Flyte {major}"
        seen.update(name for trial in rehearsal.trials for name in features(trial))
        on_pools += len(rehearsal.trials) if kind != "gke-autopilot" else 0
    print(f"\nAgreed on {number + 1} fleets, {on_pools} of the pods outside Autopilot: {dict(seen)}")
    assert on_pools >= LEAST_PODS
    assert len(seen) == 8
    assert min(seen.values()) >= seen["pods"] / 25


@pytest.mark.parametrize("seed", range(SEEDS))
def test_they_agree_on_fleets_that_mix_provisioners_and_drain_a_karpenter_pool(cluster, seed):
    for kind, major, minor in (("eks", 1, 36), ("aks", 2, 36), ("eks", 2, 34)):
        data = mixed_fleet(seed, kind, major, pools=4, minor=minor)
        data["pools"]["old"] = {"provisioner": "karpenter", "machine": MACHINES[kind][0], "max": 2, "draining": True}
        data["flyte"]["fail_fast"] = True
        assessment = assessed(data)
        installation = assessment.plan.installation
        pods = random_pods(random.Random(seed), assessment, 20)
        rehearsal = rehearse(cluster, installation, [*assessment.sampled, *map(Placer(installation).place_pod, pods)])
        assert [found.message for found in rehearsal.findings if found.severity == "error"] == [], (kind, minor)
        assert any(trial.pools for trial in rehearsal.trials)
        assert not any("old" in rehearsal.trial_of(one).pools for one in assessment.sampled if one.pod)
