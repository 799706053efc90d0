"""What the check says of stacks that are sound, but weak or self-defeating."""

import pytest

from flyte_fleet.commands.explain.report import explain_stack
from flyte_fleet.flyte.task import Task, TaskResources
from tests.support.fleets import assessed, fleet, k8s_values, karpenter_fleet

CPU = {"machine": "n2-standard-16", "max": 2}
L4 = {"machine": "g2-standard-8", "max": 2}
X4 = {"machine": "g2-standard-48", "max": 2}
SECRET_VARIABLE = {"name": "DB_PASSWORD", "value": "hunter2"}
TOLERATE_ALL = [{"operator": "Exists"}]


def inline(**sections):
    return {"values": {"configuration": {"inline": sections}}}


def ids(data):
    return {(found.id, found.severity) for found in assessed(data).findings}


@pytest.mark.parametrize("kind", ["gke", "eks", "aks"])
@pytest.mark.parametrize("major", [1, 2])
def test_an_ordinary_fleet_has_no_finding(kind, major):
    assert not ids(fleet(kind, major))


@pytest.mark.parametrize(
    ("finding_id", "data"),
    [
        ("config-rejected", fleet(flyte=k8s_values(default_memory="4GB"))),
        ("cpu-task-on-gpu", fleet(flyte=inline(task_resources={"defaults": {"gpu": 1}}))),
        (
            "task-on-spot",
            fleet(pools={"spot": CPU | {"spot": True}}, flyte=k8s_values(default_tolerations=TOLERATE_ALL)),
        ),
        (
            "opt-in-pool-open",
            fleet(pools={"own": CPU | {"opt_in": True}}, flyte={"pod_template": {"tolerations": TOLERATE_ALL}}),
        ),
        ("pod-denied", fleet(flyte=k8s_values(default_tolerations=[{"key": "a", "operator": "exists"}]))),
        ("pool-unreachable", fleet(flyte={"pod_template": {"nodeSelector": {"disk": "ssd"}}})),
        (
            "interruptible-excluded",
            fleet(
                pools={"cpu": CPU, "spot": CPU | {"spot": True}},
                flyte=k8s_values(interruptible_node_selector={"flyte-fleet/capacity": "spot"}),
            ),
        ),
        (
            "cpu-tasks-stranded",
            fleet(pools={"l4": L4}, flyte={"pod_template": {"nodeSelector": {"flyte-fleet/role": "task"}}}),
        ),
        (
            "foreign-pod-on-pool",
            fleet(flyte={"values": {"deployment": {"extraPodSpec": {"tolerations": TOLERATE_ALL}}}}),
        ),
        ("interruptible-excluded", fleet(flyte=k8s_values(interruptible_node_selector={"spot": "true"}))),
        (
            "pool-unreachable",
            fleet(
                pools={"cpu": CPU}, flyte={"pod_template": {"nodeSelector": {"cloud.google.com/gke-nodepool": "cpu"}}}
            ),
        ),
        ("pool-cannot-wake", fleet("eks", cluster={"autoscaler": "none"})),
        ("workload-stranded", fleet(workloads={"train": {"gpus": 8}})),
        ("workload-stranded", fleet(workloads={"train": {"gpus": 1, "accelerator": "H100"}})),
        ("workload-misplaced", fleet(workloads={"train": {"gpus": 1, "expect": ["gpu-x4"]}})),
    ],
)
def test_errors(finding_id, data):
    assert (finding_id, "error") in ids(data)


@pytest.mark.parametrize(
    ("finding_id", "data"),
    [
        ("default-task-too-big", fleet(pools={"cpu": {"machine": "n2-standard-2", "max": 1}})),
        ("default-template-replaced", fleet(flyte=k8s_values(default_pod_template_name="mine"))),
        ("existing-pool-weaker", fleet(pools={"cpu": {"machine": "n2-standard-16", "existing": "old"}})),
        ("external-device-plugin", fleet("aks", cluster={"device_plugin": "external"})),
        ("key-does-nothing", fleet("gke-autopilot", pools={"cpu": CPU})),
        ("key-does-nothing", fleet(cluster={"device_plugin": "external"})),
        ("plain-secret", fleet(flyte={"values": {"deployment": {"extraEnvVars": [SECRET_VARIABLE]}}})),
        (
            "plain-secret",
            fleet(flyte={"pod_template": {"containers": [{"name": "default", "env": [SECRET_VARIABLE]}]}}),
        ),
        ("mixed-architectures", fleet(pools={"cpu": CPU, "arm": {"machine": "t2a-standard-8", "max": 1}})),
        (
            "no-autoscaler",
            fleet("eks", pools={"cpu": {"machine": "m6i.4xlarge", "min": 1, "max": 3}}, cluster={"autoscaler": "none"}),
        ),
        ("no-default-gpu-pool", fleet(pools={"l4": L4 | {"opt_in": True}})),
        ("only-spot", fleet(pools={"l4": L4 | {"spot": True}})),
        ("plain-secret", fleet(flyte={"values": {"configuration": {"database": {"password": "hunter2"}}}})),
        ("regional-gpu-pool", fleet(cluster={"zones": []})),
        ("routing-is-preference", fleet(major=2, minor=35)),
        ("routing-skips-tasks", fleet(flyte={"pod_template": {"nodeSelector": {"kubernetes.io/os": "linux"}}})),
        ("routing-zones-differ", fleet(pools={"l4": L4 | {"zones": ["us-central1-a"]}, "x4": X4})),
        ("scarce-machine", fleet(pools={"h200": {"machine": "a3-ultragpu-8g", "max": 1}})),
        (
            "sdk-name-differs",
            fleet(
                pools={"h100": {"machine": "a3-highgpu-8g", "max": 1}},
                cluster={"accelerator_label": "cloud.google.com/gke-accelerator"},
            ),
        ),
        ("spot-not-preferred", fleet(minor=35, pools={"cpu": CPU, "spot": CPU | {"spot": True, "spot_for": "all"}})),
        ("template-container-dropped", fleet(flyte={"pod_template": {"containers": [{"name": "proxy"}]}})),
        ("starts-below-min", fleet(pools={"cpu": CPU | {"min": 1, "max": 1}})),
        ("tight-fit", fleet(workloads={"etl": {"cpu": "15.5"}})),
        ("user-limit", fleet(flyte=inline(task_resources={"limits": {"gpu": 2}}))),
        ("zero-gpu-task", fleet(minor=35, pools={"l4": L4})),
    ],
)
def test_warnings_stand_alone_and_can_be_accepted(finding_id, data):
    assert ids(data) == {(finding_id, "warning")}
    accepting = assessed(data | {"accept": [finding_id]})
    assert not accepting.findings
    assert {found.id for found in accepting.accepted} == {finding_id}


def test_a_workload_that_a_limit_trims_is_reported():
    data = fleet(flyte=inline(task_resources={"limits": {"gpu": 1}}), workloads={"train": {"limits": {"gpus": 4}}})
    [found] = [one for one in assessed(data).findings if one.id == "workload-trimmed"]
    assert "1 GPU in place of 4" in found.message


def test_accepting_a_warning_for_one_pool_leaves_it_for_others():
    data = fleet(cluster={"zones": []}, accept=["regional-gpu-pool:gpu", "only-spot"])
    assert [(found.id, found.pool) for found in assessed(data).findings] == [
        ("regional-gpu-pool", "gpu-x4"),
        ("unused-accept", None),
    ]


def test_without_a_cpu_pool_cpu_tasks_run_where_they_did():
    assessment = assessed(fleet(pools={"l4": L4}, workloads={"etl": {"cpu": 1}}))
    assert not assessment.findings
    assert "default-node-selector" not in assessment.plan.overlay["configuration"]["inline"]["plugins"]["k8s"]
    assert assessment.placement_data()[-1] | {"write": ""} == {
        "task": "etl",
        "workload": True,
        "pools": [],
        "elsewhere": True,
        "write": "",
    }


def test_a_slice_that_flytekit_cannot_name_gets_a_line_that_works():
    pools = {"slices": {"machine": "a3-highgpu-8g", "partition": "1g.10gb", "max": 1}}
    [row] = [row for row in assessed(fleet(pools=pools)).placements if row.placement.eligible]
    assert row.line == '@task(requests=Resources(cpu="3600m", mem="31Gi", gpu="1"), pod_template_name="slices")'


def test_a_task_that_selects_an_undeclared_zone_is_told_to_declare_it():
    workloads = {"etl": {"node_selector": {"topology.kubernetes.io/zone": "us-east-1a"}}}
    [found] = assessed(fleet("eks", workloads=workloads)).findings
    assert "set `zones`" in found.fix
    assert not ids(fleet("eks", cluster={"zones": ["us-east-1a"]}, workloads=workloads))


def test_tasks_tolerate_neither_a_cordon_nor_the_taints_of_an_existing_pool_that_drains():
    old = {"machine": "n2-standard-16", "existing": "old"}
    for keys in (
        {"taints": ["node.kubernetes.io/unschedulable:NoSchedule"]},
        {"draining": True, "taints": ["drain:NoSchedule"]},
    ):
        assessment = assessed(fleet(pools={"cpu": CPU, "old": old | keys}))
        assert assessment.placements[0].placement.eligible == ("cpu",)


def test_a_stranded_workload_hears_first_of_the_pool_that_is_merely_too_small():
    pools = {"cpu": CPU, "h100": {"machine": "a3-highgpu-8g", "max": 1, "opt_in": True}, "l4": L4}
    workloads = {"train": {"gpus": 4, "cpu": 12, "memory": "40Gi"}}
    [found] = assessed(fleet(pools=pools, flyte={"default_accelerator": "L4"}, workloads=workloads)).findings
    assert "nowhere to run: on l4," in found.message
    assert "h100" not in found.message


def test_a_warning_of_diff_can_be_accepted_for_a_pool_that_is_gone():
    assert not ids(fleet(accept=["pool-removed:old"]))


def test_a_draining_pool_is_named_as_the_reason():
    assessment = assessed(karpenter_fleet(pools={"l4": {"machine": "g6.2xlarge", "max": 1, "draining": True}}))
    (found,) = [one for one in assessment.findings if one.id == "no-default-gpu-pool"]
    assert (found.where.key, found.message.endswith("l4 has `draining: true`")) == ("pools.l4", True)
    reasons = explain_stack(assessment, Task(TaskResources(gpus=1), pod_template_name="l4")).data["refused"]["l4"]
    assert reasons[0] == "the task names the pool l4, which is draining or has `max: 0`"


@pytest.mark.parametrize("spot", [False, True])
def test_two_autoscalers_speaks_of_spot_only_where_it_applies(spot):
    pool = {"machine": "m6i.2xlarge", "max": 1}
    pools = {"group": pool | {"provisioner": "node-group"}, "new": pool | {"spot": spot}}
    (found,) = [one for one in assessed(karpenter_fleet(pools=pools)).findings if one.id == "two-autoscalers"]
    assert ("spot" in found.message, "move" in found.fix) == (spot, False)
