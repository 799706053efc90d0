"""Jobs' pods on a real API server and scheduler, with a webhook that acts as the Spark operator's."""

import pytest

from flyte_fleet.admission.policy import read_policy
from flyte_fleet.commands.rehearse.comparison import rehearse
from flyte_fleet.flyte.jobs import ROLES
from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import GPU
from flyte_fleet.placement.placer import Placer
from scripts.bench_policy import wide_fleet
from tests.commands.rehearse.spark_webhook import spark_pod, spark_webhook
from tests.support.fleets import assessed, fleet
from tests.support.jobs import (
    as_spark_submits,
    gpu_job,
    job_fleet,
    read_job,
    recorded_jobs,
    released_policy,
    size,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def webhook(cluster):
    with spark_webhook(cluster):
        yield


def load(cluster, installation):
    """Return a function from pods to the pools that the scheduler finds for each, or None for one that is denied."""
    pool_of = {node.name: pool for pool, nodes in installation.pools.items() for node in nodes}
    assert cluster.load([node for nodes in installation.pools.values() for node in nodes], installation.manifests) == []
    return lambda pods: [None if one.denied else {pool_of[node] for node in one.nodes} for one in cluster.ask(pods)]


def as_operator_submits(case, role):
    recorded = dict(case["pods"][role])
    if case["job"]["plugin"] == "spark":
        return spark_pod(as_spark_submits(recorded, case["job"]["roles"][role]), recorded)
    container = {"name": role, "image": role, "resources": recorded.pop("resources")}
    return {"spec": {"containers": [container], **recorded}}


def before_webhook(pod):
    """Return a modelled Spark pod as Spark submits it with no pod template."""
    return spark_pod({"containers": pod["spec"]["containers"]}, pod["spec"])


@pytest.mark.parametrize("minor", [35, 36])
@pytest.mark.parametrize("major", [1, 2])
def test_the_pods_that_flyte_built_land_where_plain_tasks_do(cluster, major, minor):
    installation = assessed(job_fleet("eks", major, minor)).plan.installation
    placer, pools_of = Placer(installation), load(cluster, installation)
    prefix = f"flyte-{installation.flyte_version}-kubernetes-1.{minor}-"
    cases = {case["id"].removeprefix(prefix): case for _, case in recorded_jobs() if case["id"].startswith(prefix)}
    pods = {(name, role): as_operator_submits(case, role) for name, case in cases.items() for role in case["pods"]}
    found = dict(zip(pods, pools_of(pods.values()), strict=True))

    for (name, role), pools in found.items():
        modelled = placer.place_job(read_job(cases[name]["job"]), role)
        assert pools == (None if modelled.denied else set(modelled.schedulable)), (name, role)
        if minor == 36 and pools and not Demands.of(pods[name, role]["spec"]).requests.get(GPU):
            assert pools == {"cpu"}, (name, role)

    worker = size(1, "2", "4Gi")
    plain = {
        "gpus-on-workers": Task(worker),
        "interruptible": Task(worker, interruptible=True),
        "names-a-pool": Task(worker, pod_template_name="own"),
    }
    expected = dict(zip(plain, pools_of(placer.place(task).pod for task in plain.values()), strict=True))
    assert all(expected.values())
    for plugin in {case["job"]["plugin"] for case in cases.values()}:
        workers, helper, *_ = ROLES[plugin]
        is_denied = (plugin, major) == ("dask", 2)
        for way, pools in expected.items():
            assert found[f"{plugin}-{way}", workers] == (None if is_denied else pools), (plugin, way)
        assert found[f"{plugin}-gpus-on-workers", helper] == {"cpu"}
        assert found[f"{plugin}-names-a-pool", helper] == set()


@pytest.mark.parametrize(("kind", "major", "minor"), [("gke", 1, 35), ("aks", 2, 36)])
def test_the_scheduler_agrees_with_the_proof_of_jobs(cluster, kind, major, minor):
    assessment = assessed(job_fleet(kind, major, minor))
    rehearsal = rehearse(cluster, assessment.plan.installation, assessment.sampled)
    assert [found.message for found in rehearsal.findings if found.severity == "error"] == []


@pytest.mark.parametrize("kind", ["gke", "gke-autopilot"])
def test_a_spark_pod_is_routed_after_the_webhook_and_only_if_it_is_flytes(cluster, kind):
    data = job_fleet(kind) if kind == "gke" else fleet(kind, pools={"cpu": {}, "gpu": {"accelerator": "L4"}})
    installation = assessed(data).plan.installation
    executor = Placer(installation).place_job(gpu_job("spark"), "executor")
    containers = executor.pod["spec"]["containers"]
    others = [spark_pod({"containers": containers}, own) for own in ({}, {"tolerations": [{"operator": "Exists"}]})]
    cluster.load([], [])
    unchanged = list(map(cluster.admit, others))
    assert load(cluster, installation)([before_webhook(executor.pod)]) == [{"gpu"}]
    assert list(map(cluster.admit, others)) == unchanged


def test_the_policy_of_the_first_release_is_modelled_as_it_acts(cluster):
    policy = released_policy("gcp-prod")
    placer = Placer(assessed(job_fleet("gke")).plan.installation)
    plain = placer.place(Task(size(1))).pod
    ray = placer.place_job(gpu_job("ray"), "worker").pod
    spark = placer.place_job(gpu_job("spark"), "driver").pod
    modelled = [read_policy(policy).admit(pod, Demands.of(pod["spec"]).tolerations) for pod in (plain, ray, spark)]
    cluster.load([], [])
    expected = [cluster.admit({"spec": spec}) for spec in modelled]
    cluster.load([], policy)
    real = list(map(cluster.admit, (plain, ray, before_webhook(spark))))
    for one, other in zip(real, expected, strict=True):
        assert one.get("affinity") == other.get("affinity")
        assert sorted(one["tolerations"], key=str) == sorted(other["tolerations"], key=str)
    assert "affinity" in real[0]
    assert "affinity" not in real[2]


@pytest.mark.parametrize(("pools", "taints"), [(400, 0), (200, 10)])
def test_a_worker_is_routed_on_a_large_fleet(cluster, pools, taints):
    installation = assessed(wide_fleet(pools, taints)).plan.installation
    placer = Placer(installation)
    worker, plain = placer.place_job(gpu_job("ray"), "worker"), placer.place(Task(size(1), accelerator="L4"))
    assert plain.eligible
    assert load(cluster, installation)([worker.pod, plain.pod]) == [set(plain.eligible)] * 2
