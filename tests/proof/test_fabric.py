"""A task gets a pool's fabric by naming the pool, and `check` says when it would not."""

from dataclasses import replace

import pytest
import yaml

from flyte_fleet.documents.document import dig, nested
from flyte_fleet.flyte.chart import RESOURCE_TEMPLATES
from flyte_fleet.flyte.task import InlinePod
from flyte_fleet.placement.placer import Placer
from flyte_fleet.plan.task_identity import TEMPLATES_OFF
from flyte_fleet.spec.workload import WorkloadSpec
from tests.commands.source.support import answer, write
from tests.support.fleets import KINDS, MACHINES, assessed, fleet, karpenter_fleet, write_stack

EFA = "vpc.amazonaws.com/efa"
POOLS = {
    "eks": {"machine": "p5.48xlarge", "zones": ["us-east-1a"]},
    "gke": {"machine": "a4-highgpu-8g", "zones": ["us-central1-b"], "spot": True, "spot_for": "all"},
    "aks": {"machine": "Standard_ND96isr_H100_v5"},
}
# What a container's resources hold when it has the fabric.
MARKS = {"eks": EFA, "gke": "flyte-fleet-rdma", "aks": "rdma/ib"}
WHOLE = {"gpus": 8, "cpu": 8, "memory": "64Gi"}
NAMED = WHOLE | {"pod_template_name": "train"}
OWN_IDS = {"fabric-spans-zones", "fabric-unused", "fabric-part-of-node", "job-loses-fabric", "claim-template-missing"}


def stack(kind="eks", major=1, fabric=True, **edits):
    pools = {"cpu": {"machine": MACHINES[kind][0], "max": 4}, "train": POOLS[kind] | {"max": 4, "fabric": fabric}}
    return fleet(kind, major, pools=pools, **edits)


def found(data):
    return {each.id: each for each in assessed(data).findings if each.id in OWN_IDS}


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_check_prints_a_line_that_gets_the_fabric_and_every_gpu(kind, major):
    (row,) = [row for row in assessed(stack(kind, major)).placements if row.task.pod_template_name]

    assert (row.placement.eligible, row.task.requests.gpus) == (("train",), 8)
    assert MARKS[kind] in str(row.placement.pod["spec"]["containers"][0]["resources"])
    assert not any(row.task.pod_template_name for row in assessed(stack(kind, major, fabric=False)).placements)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("workload", "ids"),
    [
        (NAMED | {"replicas": 2}, set()),
        (WHOLE, set()),
        (WHOLE | {"replicas": 2}, {"fabric-unused"}),
        (NAMED | {"gpus": 4}, {"fabric-part-of-node"}),
    ],
)
def test_a_workload_is_warned_if_it_misses_the_fabric_or_wastes_the_node(kind, workload, ids):
    assert found(stack(kind, workloads={"job": workload})).keys() == ids
    assert not found(stack(kind, fabric=False, workloads={"job": workload}))


@pytest.mark.parametrize(("gpus", "ids"), [(1, set()), (2, {"fabric-part-of-node"}), (4, set())])
def test_a_pod_may_fill_a_smaller_size_of_the_pool(gpus, ids):
    pool = POOLS["eks"] | {"machine": ["g6.8xlarge", "g6.12xlarge"], "max": 4, "fabric": True}
    assert found(karpenter_fleet(pools={"train": pool}, workloads={"job": NAMED | {"gpus": gpus}})).keys() == ids


def test_an_existing_pool_in_two_zones_gets_a_warning():
    pool = POOLS["eks"] | {"existing": "train", "fabric": True}
    assert not found(fleet("eks", pools={"train": pool}))
    in_two = pool | {"zones": ["us-east-1a", "us-east-1b"]}
    assert found(fleet("eks", pools={"train": in_two})).keys() == {"fabric-spans-zones"}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("major", "plugins"), [(1, ["pytorch", "mpi", "tensorflow", "ray"]), (2, ["pytorch", "ray"])])
def test_these_plugins_keep_the_fabric(kind, major, plugins):
    assert not found(stack(kind, major, flyte={"plugins": plugins}))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("plugin", ["dask", "spark"])
def test_a_plugin_that_replaces_the_resources_loses_it(kind, plugin):
    assert found(stack(kind, flyte={"plugins": [plugin]})).keys() == {"job-loses-fabric"}


@pytest.mark.parametrize("version", ["1.13.2", "1.16.8", "2.0.42"])
@pytest.mark.parametrize("default", [None, {"name": "default", "image": "x", "resources": {"requests": {"cpu": "3"}}}])
def test_the_fabric_does_not_change_a_tasks_default_size(version, default):
    def size(fabric):
        flyte = {"version": version} | ({"pod_template": {"containers": [default]}} if default else {})
        placer = Placer(assessed(stack(fabric=fabric, flyte=flyte)).plan.installation)
        requests = placer.place(WorkloadSpec(gpus=8, pod_template_name="train").task()).demands.requests
        return requests.get("cpu"), requests.get("memory")

    assert size(fabric=True) == size(fabric=False)


def with_sidecar(version, resources):
    placer = Placer(assessed(stack(flyte={"version": version})).plan.installation)
    pod = InlinePod.of({"containers": [{}, {"name": "logs", "image": "logs", "resources": resources}]})
    return placer.place(replace(WorkloadSpec(**NAMED).task(), inline_pod=pod))


@pytest.mark.parametrize(("version", "pools"), [("1.15.3", ("train",)), ("1.16.8", ())])
def test_flyte_1_16_asks_for_the_fabric_again_in_a_sidecar(version, pools):
    size = {"cpu": "1", "memory": "1Gi"}
    without = size | {EFA: "0", "hugepages-2Mi": "0"}

    assert with_sidecar(version, {"requests": size, "limits": size}).eligible == pools
    assert with_sidecar(version, {"requests": without, "limits": without}).eligible == ("train",)


@pytest.mark.slow
def test_check_tells_a_task_with_a_sidecar_what_to_write(tmp_path):
    source = """
        from flytekit import PodTemplate, Resources, task
        from kubernetes.client import V1Container, V1PodSpec

        pod = PodTemplate(pod_spec=V1PodSpec(containers=[V1Container(name="primary"), V1Container(name="logs")]))

        @task(pod_template_name="train", pod_template=pod, requests=Resources(gpu="8", cpu="8", mem="64Gi"))
        def train(): ...
    """
    write(tmp_path, {"tasks.py": source})
    status, report = answer("check", write_stack(tmp_path, stack()), "--source", tmp_path / "tasks.py")

    assert status == 1
    assert any(f'"{EFA}": 0' in (each["fix"] or "") for each in report["findings"])


def templates(data):
    values = assessed(data).plan.installation.values
    texts = sorted((dig(values, *RESOURCE_TEMPLATES) or {}).items())
    return [yaml.safe_load(text.replace("{{ namespace }}", "ml-dev")) for _, text in texts], values


@pytest.mark.parametrize("flyte", [{}, {"task_identity": "tasks@ml.iam.gserviceaccount.com"}])
def test_flyte_1_creates_the_claim_template_in_each_projects_namespace(flyte):
    made, values = templates(stack("gke", flyte=flyte))
    (claim,) = [each for each in made if each["kind"] == "ResourceClaimTemplate"]

    assert [each["kind"] for each in made].count("Namespace") == 1
    assert made[0]["kind"] == "Namespace"
    assert (claim["metadata"]["name"], claim["metadata"]["namespace"]) == (MARKS["gke"], "ml-dev")
    assert ["resourceclaimtemplates"] in [rule["resources"] for rule in values["rbac"]["extraRules"]]


@pytest.mark.parametrize("data", [stack("gke", 2), stack("gke", fabric=False), stack("eks")])
def test_no_other_stack_gets_a_template(data):
    assert templates(data)[0] == []


@pytest.mark.parametrize("path", TEMPLATES_OFF)
def test_values_that_turn_the_templates_off_get_a_warning(path):
    value = "own" if "ConfigMap" in path[-1] else True
    assert found(stack("gke", flyte={"values": nested(path, value)})).keys() == {"claim-template-missing"}
