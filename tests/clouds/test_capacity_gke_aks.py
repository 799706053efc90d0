"""`fabric`, `flex_start`, `local_ssd` and `fast_pull` on GKE, Autopilot and AKS, as `check` and `diff` see them."""

import random
from pathlib import Path

import pytest

from flyte_fleet.clouds.azure.local_disks import ephemeral_os_disk_gib
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.cost.quota import peak_quota
from flyte_fleet.findings import FleetError
from flyte_fleet.kube.quantity import GIB, MIB
from flyte_fleet.kube.resources import EPHEMERAL_STORAGE, MEMORY
from tests.commands.diff.support import files, run
from tests.cost.support import cost_of
from tests.support.fleets import VERSIONS, assessed, fleet, random_fleet
from tests.test_docs import stack_on

H200 = {"machine": "a3-ultragpu-8g", "zones": ["us-central1-b"]}
L4 = {"machine": "g2-standard-8", "zones": ["us-central1-b"]}
H100 = {"machine": "Standard_ND96isr_H100_v5"}
SSD_OVERRIDE = {"nodeConfig": {"ephemeralStorageLocalSsdConfig": {"localSsdCount": 4}}}


def one(kind, pool, **keys):
    return fleet(kind, pools={"train": pool if kind == "gke-autopilot" else {"max": 2} | pool}, **keys)


def planned(kind, pool, **keys):
    assessment = assessed(one(kind, pool, **keys))
    assert [found for found in assessment.findings if found.severity == "error"] == []
    return assessment.plan.pools[0]


def manifest(assessment, kind):
    (found,) = [each for each in assessment.plan.manifests if each["kind"] == kind]
    return found


def task_pod(assessment):
    """Return the spec that Flyte builds for a task that names the pool."""
    specs = (each.pod["spec"] for each in assessment.sampled if each.pod and "train" in each.eligible)
    return next(spec for spec in specs if spec.get("nodeSelector", {}).get("flyte-fleet/pool") == "train")


@pytest.mark.parametrize(
    ("kind", "pool", "key", "words"),
    [
        ("gke", H200 | {"machine": "a3-highgpu-8g", "fabric": True}, "fabric", "a3-ultragpu-8g or a4-highgpu-8g"),
        ("gke", {"machine": "a4-highgpu-8g", "fabric": True}, "fabric", "one zone"),
        ("gke", {"machine": "n2-standard-8", "flex_start": True}, "flex_start", "machines with GPUs"),
        ("gke", {"machine": "a3-edgegpu-8g", "flex_start": True}, "flex_start", "a3-highgpu-8g"),
        ("gke", L4 | {"flex_start": True, "min": 1}, "min", "Remove `min`"),
        ("gke", L4 | {"flex_start": True, "spot": True}, "flex_start", "spot"),
        ("gke", L4 | {"flex_start": True, "reservation": "held"}, "flex_start", "reservation"),
        ("gke", {"machine": "e2-standard-8", "local_ssd": True}, "local_ssd", "no local SSD"),
        ("gke", {"machine": "a2-ultragpu-1g-nolssd", "local_ssd": True}, "local_ssd", "a2-ultragpu-1g"),
        ("gke", L4 | {"local_ssd": True, "overrides": SSD_OVERRIDE}, "ephemeralStorageLocalSsdConfig", "both decide"),
        ("gke", L4 | {"fast_pull": True, "overrides": {"node_config": {"gcfs_config": {}}}}, "gcfs_config", "both"),
        ("gke", H200 | {"fabric": True, "overrides": {"node_config": {"gvnic": {}}}}, "gvnic", "both decide"),
        ("gke", L4 | {"flex_start": True, "overrides": {"upgradeSettings": {}}}, "upgradeSettings", "both decide"),
        ("gke", L4 | {"overrides": {"node_config": {"flex_start": True}}}, "flex_start", "set `flex_start`"),
        ("gke-autopilot", {"accelerator": "H200", "fabric": True}, "fabric", "ComputeClass"),
        ("gke-autopilot", {"fast_pull": True}, "fast_pull", "already streams"),
        ("gke-autopilot", {"flex_start": True}, "flex_start", "with GPUs"),
        ("gke-autopilot", {"accelerator": "T4", "local_ssd": True}, "local_ssd", "a node with T4"),
        ("aks", {"machine": "Standard_NC80adis_H100_v5", "fabric": True}, "fabric", "Standard_ND96isr_H100_v5"),
        ("aks", H100 | {"fabric": True, "zones": ["1", "2"]}, "fabric", "one zone"),
        ("aks", H100 | {"flex_start": True}, "flex_start", "It works on GKE"),
        ("aks", H100 | {"fast_pull": True}, "fast_pull", "provisioner: karpenter"),
        ("aks", {"machine": "Standard_D8s_v5", "local_ssd": True}, "local_ssd", "Standard_D8ds_v5"),
        ("aks", H100 | {"local_ssd": True, "disk_gb": 300}, "disk_gb", "1023 GiB"),
        ("aks", H100 | {"local_ssd": True, "overrides": {"osDiskType": "Managed"}}, "osDiskType", "both decide"),
    ],
)
def test_a_key_that_cannot_be_served_is_refused(kind, pool, key, words):
    with pytest.raises(FleetError) as refused:
        assessed(one(kind, pool))
    (found,) = refused.value.findings
    assert found.where.path[-1] == key
    assert words in f"{found.message} {found.fix}"


@pytest.mark.parametrize(
    ("keys", "words"), [({"minor": 35}, "Kubernetes 1.36"), ({"flyte": {"version": "1.16.3"}}, "1.16.4 or later")]
)
def test_rdma_needs_recent_versions(keys, words):
    with pytest.raises(FleetError, match=words):
        assessed(one("gke", H200 | {"fabric": True}, **keys))


@pytest.mark.parametrize("major", [1, 2])
def test_a_task_that_names_an_rdma_pool_claims_its_devices(major):
    assessment = assessed(one("gke", H200 | {"fabric": True, "spot": True, "spot_for": "all"}, major=major))
    assert [found.id for found in assessment.findings if found.severity == "error"] == []
    spec, template = task_pod(assessment), manifest(assessment, "ResourceClaimTemplate")
    (claim,), (container,) = spec["resourceClaims"], spec["containers"]
    assert claim["resourceClaimTemplateName"] == template["metadata"]["name"]
    assert container["resources"]["claims"] == [{"name": claim["name"]}]
    assert template["spec"]["spec"]["devices"]["requests"][0]["exactly"]["deviceClassName"] == "mrdma.google.com"
    assert {mount["mountPath"] for mount in container["volumeMounts"]} == {"/dev/shm/", "/usr/local/gib"}
    assert {mount["name"] for mount in container["volumeMounts"]} == {volume["name"] for volume in spec["volumes"]}
    # GKE's autoscaler expects the devices of an empty pool only if it has this label.
    assert assessment.plan.pools[0].labels["cloud.google.com/gke-networking-dra-driver"] == "true"


@pytest.mark.parametrize(
    ("pool", "adapters"),
    [
        (H100, 8),
        ({"machine": "Standard_ND96asr_v4", "zones": ["2"]}, 8),
        ({"machine": "Standard_ND96amsr_A100_v4"}, 8),
        ({"machine": "Standard_ND40rs_v2"}, 1),
        ({"machine": "Standard_HB120rs_v3", "shape": {"cpu": 120, "memory": "448Gi"}}, 1),
    ],
)
def test_an_empty_infiniband_pool_tells_the_autoscaler_what_its_tasks_ask_for(pool, adapters):
    assessment = assessed(one("aks", pool | {"fabric": True}))
    (container,) = task_pod(assessment)["containers"]
    assert container["resources"]["limits"]["rdma/ib"] == str(adapters)
    assert container["securityContext"]["capabilities"]["add"] == ["IPC_LOCK"]
    tags = assessment.plan.pools[0].autoscaler_tags
    assert tags["k8s.io_cluster-autoscaler_node-template_resources_rdma_ib"] == str(adapters)
    assert assessment.plan.installation.nodes_at_zero["train"][0].allocatable["rdma/ib"] == adapters
    assert [found.id for found in assessment.findings if found.severity != "note"] == ["external-network-operator"]


@pytest.mark.parametrize(
    ("pool", "count"),
    [
        ({"machine": "g2-standard-8"}, 1),
        ({"machine": "g2-standard-96"}, 8),
        ({"machine": "g2-custom-24-98304"}, 2),
        ({"machine": "n2-standard-16"}, 2),
        ({"machine": "n2-custom-24-98304"}, 4),
        ({"machine": "n1-standard-8", "accelerator": "T4"}, 1),
        ({"machine": "a2-highgpu-4g"}, 4),
        ({"machine": "a3-highgpu-8g"}, 16),
    ],
)
def test_gke_gets_a_valid_number_of_ssds_and_the_proof_knows_their_size(pool, count):
    with_key = planned("gke", pool | {"local_ssd": True})
    override = {"node_config": {"ephemeral_storage_local_ssd_config": {"local_ssd_count": count}}}
    assert with_key.hardware.machine.local_ssds == count
    assert with_key.traits.assured == planned("gke", pool | {"overrides": override}).traits.assured
    assert 0.6 * 375 * count < with_key.traits.assured[EPHEMERAL_STORAGE] / GIB < 0.9 * 375 * count


@pytest.mark.parametrize(
    ("size", "gib"),
    [("D8ds_v5", 299), ("E2bds_v5", 74), ("D2ads_v6", 109), ("D96ds_v5", 2040), ("D8s_v5", 0), ("NC40ads_H100_v5", 0)],
)
def test_an_ephemeral_os_disk_fits_the_local_disk(size, gib):
    assert PLATFORMS["aks"].catalogue.find(f"Standard_{size}")
    assert ephemeral_os_disk_gib(f"Standard_{size}") == gib


def test_on_aks_the_local_disk_holds_as_much_as_an_os_disk_of_its_size_and_is_free():
    local, managed = H100 | {"local_ssd": True}, H100 | {"disk_gb": 1023}
    assert planned("aks", local).traits.assured == planned("aks", managed).traits.assured
    pricing, machine = cost_of(one("aks", local)).pricing, planned("aks", local).hardware.machine
    assert pricing.disks(machine, 200).dollars == 0


def test_attached_ssds_cost_money_and_quota_and_bundled_ones_do_not():
    def bought(pool):
        cost = cost_of(one("gke", pool))
        hardware = cost.pools["train"].pool.hardware
        ssds = [need.amount for need in peak_quota(cost) if need.quota.name.startswith("LOCAL_SSD")]
        return cost.pricing.disks(hardware.machine, hardware.disk_gb).dollars, ssds

    assert bought(L4 | {"local_ssd": True}) == (pytest.approx(bought(L4)[0] + 30, abs=1), [750])
    assert bought(H200 | {"local_ssd": True}) == bought(H200)


@pytest.mark.parametrize("minor", [36, 37])
def test_image_streaming_takes_memory_that_no_task_was_promised(minor):
    plain, streaming = (planned("gke", L4 | {"fast_pull": is_on}, minor=minor) for is_on in (False, True))
    # GKE reserves 3606Mi of 32Gi, and 4% more for the cache.
    assert plain.nodes[0].allocatable[MEMORY] - streaming.nodes[0].allocatable[MEMORY] == 144 * MIB
    assert streaming.traits.assured == plain.traits.assured


def test_flex_start_gets_a_scarce_machine_at_an_estimated_price_from_the_spot_quota():
    assert "flex_start: true" in next(f.fix for f in assessed(one("gke", H200)).findings if f.id == "scarce-machine")
    flex = H200 | {"flex_start": True}
    assert "scarce-machine" not in [found.id for found in assessed(one("gke", flex)).findings]
    assert planned("gke", flex).nodes[0].labels["cloud.google.com/gke-flex-start"] == "true"
    cost = cost_of(one("gke", L4 | {"flex_start": True}))
    assert "flex-start" in cost.pricing.node(cost.pools["train"].pool.hardware).estimates[0]
    assert {need.quota.name for need in peak_quota(cost)} & {"NVIDIA_L4_GPUS", "PREEMPTIBLE_NVIDIA_L4_GPUS"} == {
        "PREEMPTIBLE_NVIDIA_L4_GPUS"
    }


@pytest.mark.parametrize(("key", "label"), [("flex_start", "flex-start"), ("local_ssd", "ephemeral-storage-local-ssd")])
def test_on_autopilot_a_key_is_a_selector_that_other_tasks_do_not_get(key, label):
    assessment = assessed(
        fleet("gke-autopilot", pools={"a": {"accelerator": "L4", key: True}, "b": {"accelerator": "L4"}})
    )
    assert [found.id for found in assessment.findings if found.severity == "error"] == []
    assert assessment.plan.pools[0].selector[f"cloud.google.com/gke-{label}"] == "true"
    assert {row["task"]: row["pools"] for row in assessment.placement_data()}["1 GPU"] == ["b"]


@pytest.mark.parametrize(
    ("kind", "pool", "key"),
    [
        *(("gke", H200, key) for key in ("fabric", "flex_start", "local_ssd", "fast_pull")),
        *(("aks", H100, key) for key in ("fabric", "local_ssd")),
    ],
)
def test_each_key_replaces_the_pool_and_false_changes_nothing(kind, pool, key, tmp_path):
    def changes(value):
        return run(*files(tmp_path, one(kind, pool), one(kind, pool | {key: value}))).data

    answer = changes(True)
    assert (answer["pools"], answer["causes"]) == ({"train": "replaced"}, {"train": [key]})
    assert changes(False)["pools"] == {}


@pytest.mark.parametrize(("seed", "kind", "major"), [(1, "gke", 1), (2, "gke", 2), (3, "aks", 1), (4, "aks", 2)])
def test_the_promises_hold_when_random_pools_get_the_keys_that_they_can_have(seed, kind, major):
    data, rng, platform = random_fleet(seed, kind, major, pools=8), random.Random(seed), PLATFORMS[kind]
    data["pools"]["train"] = (H200 if kind == "gke" else H100) | {"max": 2, "fabric": True}
    data["flyte"] |= {"version": VERSIONS[major], "fail_fast": True, "plugins": ["pytorch"]}
    data["flyte"].setdefault("default_accelerator", "H200" if kind == "gke" else "H100")
    for pool in (pool for pool in data["pools"].values() if "existing" not in pool):
        clashes = {"flex_start": ("spot", "min", "reservation"), "local_ssd": ("disk_gb",), "fast_pull": ()}
        for key in clashes if kind == "gke" else ("local_ssd",):
            is_possible = not platform.capacity.machine_problem(key, platform.catalogue.find(pool["machine"]))
            pool[key] = is_possible and not any(map(pool.get, clashes[key])) and rng.random() < 0.7
    assessment = assessed(data)
    assert [found.message for found in assessment.findings if found.severity == "error"] == []
    assert any(pool.hardware.local_ssd for pool in assessment.plan.pools)


def test_an_opt_in_spot_pool_stays_closed_whatever_its_name():
    pools = {"h200-spot": H200 | {"max": 2, "spot": True, "opt_in": True}, "l4": L4 | {"max": 2}}
    findings = assessed(fleet(pools=pools, flyte={"default_accelerator": "L4"})).findings
    assert [found.id for found in findings if found.severity == "error"] == []


@pytest.mark.parametrize("page", ["gcp", "azure"])
def test_the_manuals_example_passes(page):
    findings = stack_on(Path(__file__).parents[2] / "docs" / "training" / f"{page}.md").findings
    assert [found.id for found in findings if found.severity != "note" and found.id != "nodes-end"] == []
