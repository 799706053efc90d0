"""`flyte-fleet import` on nodes that were made by hand."""

import pytest

from flyte_fleet.assessment import assess
from flyte_fleet.documents.document import dig
from flyte_fleet.spec.stack import load_stack
from tests.commands.adopt.support import checked, drift, imported, node, run, write_nodes

GKE_MODEL = "cloud.google.com/gke-accelerator"
K8S = ("configuration", "inline", "plugins", "k8s")


def k8s(**options):
    return {"configuration": {"inline": {"plugins": {"k8s": {k.replace("_", "-"): v for k, v in options.items()}}}}}


def test_only_the_users_permanent_labels_and_taints_are_kept(tmp_path):
    labels = {"team": "vision", GKE_MODEL: "nvidia-l4", "nvidia.com/gpu.memory": "23034"}
    temporary = ["node.kubernetes.io/unreachable:NoExecute", "ToBeDeletedByClusterAutoscaler=17"]
    nodes = [
        node("gke", "GPU_pool", "g2-standard-8", 0, labels | {"rack": "1"}, ["team=vision", "debug=me"]),
        node("gke", "GPU_pool", "g2-standard-8", 1, labels | {"rack": "2"}, ["team=vision", *temporary]),
        node(
            "gke",
            "GPU_pool",
            "g2-standard-8",
            2,
            labels | {"topology.kubernetes.io/zone": "us-central1-c"},
            ["team=vision"],
        ),
    ]
    stack, notes = imported(tmp_path, nodes)
    assert stack["cluster"] == {
        "kind": "gke",
        "location": "us-central1",
        "version": "1.36",
        "accelerator_label": GKE_MODEL,
    }
    assert stack["pools"] == {
        "gpu-pool": {
            "existing": "GPU_pool",
            "machine": "g2-standard-8",
            "disk_gb": 150,
            "zones": ["us-central1-a", "us-central1-c"],
            "labels": {"team": "vision"},
            "taints": ["team=vision:NoSchedule"],
        }
    }
    assert "debug=me" in notes


SHARED = {
    "cloud.google.com/gke-gpu-sharing-strategy": "time-sharing",
    "cloud.google.com/gke-max-shared-clients-per-gpu": "3",
}


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (
            node("gke", "p", "n1-standard-8", 0, {GKE_MODEL: "nvidia-tesla-t4"}, gpus=2),
            {"accelerator": "T4", "gpus": 2},
        ),
        (
            node("gke", "p", "n1-standard-8", 0, {GKE_MODEL: "nvidia-tesla-t4"} | SHARED, gpus=6),
            {"gpus": 2, "time_slices": 3},
        ),
        (
            node(
                "gke",
                "p",
                "a2-highgpu-1g",
                0,
                {GKE_MODEL: "nvidia-tesla-a100", "cloud.google.com/gke-gpu-partition-size": "1g.5gb"},
                gpus=7,
            ),
            {"partition": "1g.5gb"},
        ),
        (
            node("eks", "p", "p4d.24xlarge", 0, {"nvidia.com/mig.config": "all-3g.20gb"}, gpus=16),
            {"partition": "3g.20gb"},
        ),
        (node("eks", "p", "g5.xlarge", gpus=4), {"time_slices": 4}),
        (node("eks", "p", "m99.2xlarge", like="m6i.2xlarge"), {"shape": {"cpu": 8, "memory": "32Gi"}}),
        (
            node(
                "eks", "p", "p99.24xlarge", 0, {"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB"}, like="p4de.24xlarge"
            ),
            {"shape": {"cpu": 96, "memory": "1152Gi", "gpus": 8, "accelerator": "A100_80GB"}},
        ),
        (node("gke", "p", "n2-standard-16", like="n2-highmem-8"), {"shape": {"cpu": 8, "memory": "64Gi"}}),
        (
            node("eks", "p", "m5.xlarge", 0, {"eks.amazonaws.com/capacityType": "SPOT"}),
            {"spot": True, "spot_for": None},
        ),
        (
            node(
                "aks",
                "p",
                "Standard_D8s_v5",
                0,
                {"kubernetes.azure.com/priority": "spot"},
                ["kubernetes.azure.com/scalesetpriority=spot"],
            ),
            {"spot": True, "taints": None, "zones": ["1"]},
        ),
        (node("aks", "p", "Standard_D8s_v5", 0, {"topology.kubernetes.io/zone": "1"}), {"zones": None}),
    ],
)
def test_hardware_is_read_from_the_nodes_and_does_not_drift(tmp_path, made, expected):
    pool = imported(tmp_path, [made])[0]["pools"]["p"]
    assert {key: pool.get(key) for key in expected} == expected
    assert drift(checked(tmp_path / "imported.yaml", [made])) == []


def test_routing_counts_on_no_more_memory_than_the_nodes_offer(tmp_path):
    made = node("gke", "p", "n2-standard-16")
    made["status"]["allocatable"]["memory"] = "40Gi"
    imported(tmp_path, [made])
    (pool,) = assess(load_stack(tmp_path / "imported.yaml")).plan.pools
    assert 38 * 2**30 < pool.traits.assured["memory"] <= 40 * 2**30


@pytest.mark.parametrize("label", ["karpenter.sh/nodepool", "alpha.eksctl.io/nodegroup-name"])
def test_a_pool_is_selected_by_the_label_that_its_nodes_really_have(tmp_path, label):
    nodes = [node("eks", "gpu", "g5.xlarge", 0, {"eks.amazonaws.com/nodegroup": None, label: "gpu"})]
    imported(tmp_path, nodes, "--kind", "eks")
    (pool,) = assess(load_stack(tmp_path / "imported.yaml")).plan.pools
    assert pool.selector == {label: "gpu"}
    assert drift(checked(tmp_path / "imported.yaml", nodes)) == []


def test_a_karpenter_pool_of_many_sizes_is_described_by_its_smallest(tmp_path):
    labels = {"eks.amazonaws.com/nodegroup": None, "karpenter.sh/nodepool": "gpu", "karpenter.k8s.aws/x": "y"}
    nodes = [node("eks", "gpu", machine, at, labels) for at, machine in enumerate(("g5.12xlarge", "g5.xlarge"))]
    stack, notes = imported(tmp_path, nodes)
    assert (stack["pools"]["gpu"]["machine"], "2 machine types" in notes) == ("g5.xlarge", True)
    assert drift(checked(tmp_path / "imported.yaml", nodes)) == []


def test_system_pools_and_nodes_of_no_pool_are_left_out_with_a_note(tmp_path):
    nodes = [
        node("aks", "agents", "Standard_D4s_v5", 0, {"kubernetes.azure.com/mode": "system"}),
        node("aks", "addons", "Standard_D4s_v5", 0, taints=["CriticalAddonsOnly=true"]),
        node("aks", "loose", "Standard_D4s_v5", 0, {"kubernetes.azure.com/agentpool": None}),
        node("aks", "work", "Standard_D8s_v5"),
    ]
    stack, notes = imported(tmp_path, nodes)
    assert list(stack["pools"]) == ["work"]
    assert all(name in notes for name in ("agents", "addons", "loose-0"))


def test_windows_and_other_makers_accelerators_are_not_taken_for_cpu_pools(tmp_path):
    neuron = node("eks", "neuron", "inf2.xlarge", taints=["aws.amazon.com/neuron=true"], like="m5.xlarge")
    neuron["status"]["allocatable"]["aws.amazon.com/neuron"] = "1"
    windows = node("eks", "dotnet", "m5.xlarge", 0, {"kubernetes.io/os": "windows"}, ["os=windows"])
    nodes = [neuron, windows, node("eks", "work", "m5.xlarge")]
    stack, notes = imported(tmp_path, nodes)
    assert list(stack["pools"]) == ["work"]
    assert "aws.amazon.com/neuron" in notes
    assert "runs Windows" in notes
    assert not [one for one in checked(tmp_path / "imported.yaml", nodes) if one["severity"] == "error"]


def test_names_that_become_alike_stay_apart(tmp_path):
    nodes = [node("eks", name, "m5.xlarge") for name in ("A_b", "a.b", "flyte-fleet-x")]
    pools = imported(tmp_path, nodes)[0]["pools"]
    assert {name: pool["existing"] for name, pool in pools.items()} == {
        "a-b": "A_b",
        "a-b-2": "a.b",
        "fleet-x": "flyte-fleet-x",
    }


def test_autopilots_nodes_become_a_pool_for_each_kind(tmp_path):
    nodes = [node("gke", "gk3-ml", "g2-standard-8", at, {GKE_MODEL: "nvidia-l4"}) for at in range(2)]
    stack, _ = imported(tmp_path, [*nodes, node("gke", "gk3-nap", "e2-standard-4")])
    assert (stack["cluster"]["kind"], stack["pools"]) == ("gke-autopilot", {"cpu": {}, "l4": {"accelerator": "L4"}})


def test_the_values_tell_the_default_model_the_label_and_who_uses_spot(tmp_path):
    nodes = [
        node("eks", "t4", "g4dn.xlarge", 0, {"model": "nvidia-tesla-t4"}, ["model=nvidia-tesla-t4"]),
        node("eks", "a10g", "g5.xlarge", 0, {"model": "nvidia-a10g"}, ["model=nvidia-a10g"]),
        node("eks", "cheap", "m5.xlarge", 0, {"eks.amazonaws.com/capacityType": "SPOT"}, ["spot=true"]),
    ]
    values = k8s(
        gpu_device_node_label="model",
        default_tolerations=[{"key": "spot", "operator": "Exists"}, {"key": "elsewhere", "operator": "Exists"}],
        resource_tolerations=[{"nvidia.com/gpu": [{"key": "model", "value": "nvidia-a10g"}]}],
    )
    stack, _ = imported(tmp_path, nodes, values=values)
    assert (stack["flyte"]["default_accelerator"], stack["cluster"]["accelerator_label"]) == ("A10G", "model")
    assert stack["pools"]["cheap"]["spot_for"] == "all"
    assert dig(stack["flyte"]["values"], *K8S) == {"default-tolerations": [{"key": "elsewhere", "operator": "Exists"}]}


def full_values():
    values = k8s(
        default_node_selector={"team": "ml"},
        gpu_device_node_label="nothing-has-this",
        default_env_vars=[{"DATABASE": "postgres://flyte:hunter2@db/flyte"}],
    )
    values["configuration"]["database"] = {"host": "db.internal", "password": "hunter2"}
    values["configuration"]["inline"]["task_resources"] = {"defaults": {"gpu": 1, "cpu": 1}}
    return values


NODES = [node("gke", "cpu", "n2-standard-8"), node("gke", "l4", "g2-standard-8", 0, {GKE_MODEL: "nvidia-l4"})]


def test_the_users_values_are_referenced_with_the_clashes_overridden_and_no_password_copied(tmp_path):
    stack, notes = imported(tmp_path, NODES, values=full_values())
    assert stack["flyte"]["values_files"] == [str(tmp_path / "values.yaml")]
    assert "hunter2" not in (tmp_path / "imported.yaml").read_text() + notes
    assert "default-node-selector is not kept" in notes
    plan = assess(load_stack(tmp_path / "imported.yaml")).plan
    assert plan.user_values["configuration"]["database"]["host"] == "db.internal"
    assert dig(plan.overlay, *K8S, "default-node-selector") == []
    assert not any(one["severity"] == "error" for one in checked(tmp_path / "imported.yaml"))


def test_values_that_cannot_be_referenced_are_carried_without_the_rest(tmp_path):
    imported(tmp_path, NODES, values=full_values())
    piped = run(
        "import", "--nodes", tmp_path / "nodes.json", "--values", "-", stdin=(tmp_path / "values.yaml").read_text()
    )
    for_other_chart = run(
        "import", "--nodes", tmp_path / "nodes.json", "--values", tmp_path / "values.yaml", "--flyte-version", "2.0.42"
    )
    for result in (piped, for_other_chart):
        assert result.exit_code == 0
        assert "values_files" not in result.stdout
        assert "hunter2" not in result.output
        assert "only your settings for placement" in result.stderr
    assert "laid out for Flyte 1" in for_other_chart.stderr


def test_a_guessed_version_is_marked_and_a_given_one_is_not(tmp_path):
    stack, notes = imported(tmp_path, NODES, values={"configuration": {"database": {"postgres": {"host": "db"}}}})
    assert stack["flyte"]["version"].startswith("2.")
    assert "ASSUMED" in (tmp_path / "imported.yaml").read_text()
    assert "flyte.version is taken to be" in notes
    assert imported(tmp_path, NODES, "--flyte-version", "v1.15.3")[0]["flyte"]["version"] == "1.15.3"
    assert "ASSUMED" not in (tmp_path / "imported.yaml").read_text()


def test_out_names_values_from_its_own_folder_and_never_overwrites(tmp_path):
    imported(tmp_path, NODES, values=full_values())
    command = (
        "import",
        "--nodes",
        tmp_path / "nodes.json",
        "--values",
        tmp_path / "values.yaml",
        "--out",
        tmp_path / "s.yaml",
    )
    assert (run(*command).exit_code, "- values.yaml\n" in (tmp_path / "s.yaml").read_text()) == (0, True)
    (tmp_path / "s.yaml").write_text("mine")
    assert (run(*command).exit_code, (tmp_path / "s.yaml").read_text()) == (2, "mine")


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ((), "--kind"),
        (("--kind", "k3s"), "unknown cluster kind 'k3s'"),
        (("--kind", "eks"), "flyte-fleet/pool=NAME"),
        (("--flyte-version", "1.9.1"), "1.13 to 1.16"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_a_way_on(tmp_path, options, says):
    bare = {"kind": "Node", "metadata": {"name": "a"}, "status": {"allocatable": {"cpu": "4"}}}
    result = run("import", "--nodes", write_nodes(tmp_path, [bare]), *options)
    assert (result.exit_code, result.stdout, says in result.stderr) == (2, "", True)
