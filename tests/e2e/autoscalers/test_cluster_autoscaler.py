"""The real Cluster Autoscaler wakes empty node groups from the tags that the fleet gives them."""

from contextlib import ExitStack

import pytest

from flyte_fleet.kube.nodes import Node
from tests.e2e.autoscalers.cluster_autoscaler import ClusterAutoscaler, emitted_groups
from tests.e2e.autoscalers.task_cluster import TaskCluster
from tests.support.fleets import fleet
from tests.support.recorded_scaling import ScaledFleet, assert_same_template, record, without_name

pytestmark = pytest.mark.filterwarnings("ignore:.*has been deprecated in favor:DeprecationWarning")

TAG = "k8s.io/cluster-autoscaler/node-template/"
POOLS = {
    "cpu": {"machine": "m6i.2xlarge", "max": 4},
    "cpu-large": {"machine": "m6i.8xlarge", "max": 4},
    "cpu-spot": {"machine": ["m6i.4xlarge", "m6a.4xlarge"], "max": 4, "spot": True},
    "arm": {"machine": "m7g.2xlarge", "max": 4, "opt_in": True},
    "l4": {"machine": "g6.2xlarge", "max": 4},
    "l4-x4": {"machine": "g6.12xlarge", "max": 2, "taints": ["dedicated=flyte:NoSchedule", "reserved:NoExecute"]},
    "a10g-old": {"machine": "g5.2xlarge", "max": 4, "draining": True},
    "t4-shared": {"machine": "g4dn.2xlarge", "max": 4, "time_slices": 4},
    "a100-mig": {"machine": "p4d.24xlarge", "max": 4, "partition": "2g.10gb"},
    "h100": {"machine": "p5.48xlarge", "max": 2, "opt_in": True, "zones": ["us-east-1a"], "fabric": True},
}
STACK = fleet(
    "eks",
    pools=POOLS,
    cluster={"subnets": ["subnet-a"]},
    flyte={"default_accelerator": "L4"},
    deploy="all",
)
SMALL = {"cpu": "1", "memory": "2Gi"}
MIG = SMALL | {"gpus": 1, "accelerator": "A100", "partition": "2g.10gb"}
SHARED = SMALL | {"gpus": 1, "pod_template_name": "t4-shared"}
EFA = SMALL | {"gpus": 8, "pod_template_name": "h100"}
# A tag, a task, how many such tasks there are, and the groups' sizes with the tag and without it.
CONTROLS = [
    ("label/flyte-fleet/role", SMALL, 1, {"cpu": 1}, {}),
    ("label/flyte-fleet/partition", MIG, 1, {"a100-mig": 1}, {}),
    ("resources/nvidia.com/gpu", MIG, 24, {"a100-mig": 1}, {"a100-mig": 3}),
    ("resources/nvidia.com/gpu", SHARED, 4, {"t4-shared": 1}, {"t4-shared": 4}),
    ("resources/vpc.amazonaws.com/efa", EFA, 2, {"h100": 2}, {}),
    ("resources/hugepages-2Mi", EFA, 1, {"h100": 1}, {}),
    ("resources/ephemeral-storage", SMALL | {"ephemeral_storage": "10Gi"}, 1, {"cpu": 1}, {}),
    ("resources/memory", {"cpu": "1", "memory": "32Gi", "pod_template_name": "cpu"}, 1, {}, {"cpu": 1}),
    ("taint/flyte-fleet/draining", SMALL | {"gpus": 1, "accelerator": "A10G"}, 1, {}, {"a10g-old": 1}),
]


class Run:
    """Asks the autoscaler, and keeps its answers for the record."""

    def __init__(self, cleanup):
        cluster = TaskCluster(cleanup)
        self.autoscaler = ClusterAutoscaler(cluster, cleanup)
        self.fleet, self.groups, self.lines = ScaledFleet(STACK), emitted_groups(STACK), []
        cluster.load(self.fleet.plan.manifests)

    def scale_up(self, task, count=1, without=(), full=()):
        self.autoscaler.groups.replace(self.groups, without, full)
        sizes = self.autoscaler.scale_up(*[self.fleet.place(task).pod] * count)
        self.lines.append({"task": task, "count": count, "without": without, "full": full, "sizes": sizes})
        return sizes


@pytest.fixture(scope="module")
def run(isolated, request):
    with ExitStack() as cleanup:
        run, failed_before = Run(cleanup), request.session.testsfailed
        yield run
    if request.config.getoption("record") and request.session.testsfailed == failed_before:
        record("cluster-autoscaler", STACK, run.lines)


def test_it_expects_the_nodes_that_the_model_says(run):
    run.autoscaler.groups.replace(run.groups, with_node_groups=True)
    templates = run.autoscaler.template_nodes()
    assert templates.keys() == POOLS.keys()
    for pool, manifest in sorted(templates.items()):
        real = without_name(Node.from_manifest(manifest))
        run.lines.append({"pool": pool, "tags": run.groups[pool][1], "template": real.manifest()})
        assert_same_template(run.fleet.plan.installation.nodes_at_zero[pool][0], real)


def test_each_line_of_check_wakes_its_pool_and_no_other(run):
    for task, promised in run.fleet.printed():
        woken = []
        while len(woken) < len(promised):
            sizes = run.scale_up(task, full=tuple(woken))
            assert list(sizes.values()) == [1], task
            woken += sizes
        assert set(woken) == promised, task


def test_a_task_wakes_no_other_group_when_its_own_is_full(run):
    assert run.scale_up(SMALL, full=["cpu"]) == {}
    assert run.scale_up(SMALL | {"gpus": 1}, full=["l4"]) == {}


def test_it_ignores_a_tasks_preference_for_spot(run):
    """It grows the group that wastes least, and here the spot group's machines are the larger."""
    assert run.scale_up(SMALL | {"interruptible": True}) == {"cpu": 1}


@pytest.mark.parametrize(("tag", "task", "count", "with_it", "without_it"), CONTROLS)
def test_it_decides_otherwise_without_the_tag(run, tag, task, count, with_it, without_it):
    assert run.scale_up(task, count) == with_it
    assert run.scale_up(task, count, without=[TAG + tag]) == without_it
