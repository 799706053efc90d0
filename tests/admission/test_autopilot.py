import pytest

from flyte_fleet.clouds.gcp.autopilot import admission_problem
from flyte_fleet.findings import has_errors
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.placement.placer import Placer
from tests.support.fleets import assessed, fleet

GKE = "cloud.google.com/"
POOLS = {
    "cpu": {},
    "cpu-spot": {"spot": True},
    "l4": {"accelerator": "L4"},
    "l4-spot": {"accelerator": "L4", "spot": True},
    "l4-shared": {"accelerator": "L4", "time_slices": 4},
    "t4-spot": {"accelerator": "T4", "gpus": 1, "spot": True},
    "h100": {"machine": "a3-highgpu-8g"},
    "mig": {"accelerator": "A100", "partition": "2g.10gb"},
    "b200": {"accelerator": "B200", "opt_in": True},
}


def autopilot(major, minor=36):
    return assessed(fleet("gke-autopilot", major, minor, POOLS, {"default_accelerator": "L4"}))


def gpus(count, cpu=None, **keys):
    return Task(TaskResources(gpus=count, cpu=cpu and Quantity.parse(cpu)), **keys)


def selects(accelerator, count, **more):
    return {"gke-accelerator": accelerator, "gke-accelerator-count": str(count)} | {
        key.replace("_", "-"): value for key, value in more.items()
    }


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize(
    ("task", "selector", "eligible"),
    [
        (gpus(2, accelerator="L4"), selects("nvidia-l4", 2), ("l4",)),
        (gpus(3), selects("nvidia-l4", 4), ("l4",)),
        (gpus(1, cpu=40), selects("nvidia-l4", 4), ("l4",)),
        (gpus(8, accelerator="H100"), selects("nvidia-h100-80gb", 8), ("h100",)),
        (gpus(8, accelerator="H100", pod_template_name="h100"), selects("nvidia-h100-80gb", 8), ("h100",)),
        (gpus(1, interruptible=True), selects("nvidia-l4", 1), ("l4", "l4-spot")),
        (
            gpus(1, interruptible=True, pod_template_name="l4-spot"),
            selects("nvidia-l4", 1, gke_spot="true"),
            ("l4-spot",),
        ),
        (gpus(1, accelerator="T4", interruptible=True), selects("nvidia-tesla-t4", 1, gke_spot="true"), ("t4-spot",)),
        (
            gpus(1, accelerator="A100", partition="2g.10gb"),
            selects("nvidia-tesla-a100", 1, gke_gpu_partition_size="2g.10gb"),
            ("mig",),
        ),
        (
            gpus(1, accelerator="nvidia-l4-shared"),
            selects("nvidia-l4", 1, gke_gpu_sharing_strategy="time-sharing", gke_max_shared_clients_per_gpu="4"),
            ("l4-shared",),
        ),
        (Task(), {}, ("cpu",)),
        (Task(interruptible=True), {}, ("cpu", "cpu-spot")),
    ],
)
def test_a_task_gets_the_selectors_that_autopilot_documents(major, task, selector, eligible):
    placer = Placer(autopilot(major).plan.installation)
    placement = placer.place(task)
    assert placement.admitted.get("nodeSelector", {}) == {GKE + key: value for key, value in selector.items()}
    assert (placement.denied, placement.eligible) == (None, eligible)
    assert placer.table.route(placement.admitted) == placement.admitted


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("minor", [35, 36])
def test_the_check_passes_and_says_what_is_unconfirmed(major, minor):
    assessment = autopilot(major, minor)
    assert not has_errors(assessment.findings), assessment.findings
    assert {"autopilot-unconfirmed", "autopilot-spot"} <= {found.id for found in assessment.findings}
    assert not assessment.plan.created_pools


def test_without_the_policy_a_bare_count_is_denied_and_a_template_works():
    placer = Placer(autopilot(1, 35).plan.installation)
    assert "autogke-gpu-limitation" in placer.place(gpus(1)).denied.message
    assert placer.place(gpus(8, pod_template_name="h100")).eligible == ("h100",)


@pytest.mark.parametrize(
    ("count", "spec", "words"),
    [
        (1, {}, "does not select"),
        (0, {"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]}, "asks for no GPU"),
        (1, {"nodeSelector": {GKE + "gke-accelerator": "nvidia-h100"}}, "none of Autopilot's GPUs"),
        (2, {"nodeSelector": {GKE + "gke-accelerator": "nvidia-l4", GKE + "gke-accelerator-count": "1"}}, "must hold"),
        (1, {"nodeSelector": {GKE + "gke-accelerator": "nvidia-l4", GKE + "gke-accelerator-count": "3"}}, "1, 2, 4, 8"),
        (0, {"nodeSelector": {GKE + "gke-nodepool": "x"}}, "may not select"),
        (0, {"nodeSelector": {"team": "x"}}, "does not tolerate"),
    ],
)
def test_autopilots_rules(count, spec, words):
    containers = [{"resources": {"limits": {"nvidia.com/gpu": count} if count else {}}}]
    assert words in admission_problem(Demands.of(spec | {"containers": containers}))


def test_a_plain_task_gets_a_machine_family_only_where_general_purpose_nodes_are_too_small():
    assessment = assessed(fleet("gke-autopilot", pools={"any": {}, "n2": {"machine": "n2-highmem-32"}}))
    assert not assessment.findings
    tasks = (Task(TaskResources(memory=Quantity.parse(memory))) for memory in ("8Gi", "200Gi"))
    placer = Placer(assessment.plan.installation)
    assert [placer.place(task).admitted.get("nodeSelector") for task in tasks] == [None, {GKE + "machine-family": "n2"}]
    assert not assessed(fleet("gke-autopilot", pools={"any": {}, "n2": {"machine": "n2-standard-8"}})).findings


def test_an_empty_shape_on_a_pool_without_a_machine_is_ignored():
    assessment = assessed(fleet("gke-autopilot", pools={"cpu": {"shape": {}}}))
    assert assessment.placements[0].placement.eligible == ("cpu",)
