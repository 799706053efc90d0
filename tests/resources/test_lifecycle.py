"""Each cloud from nothing to a running fleet and back, under the real engine."""

import json

import pytest

from flyte_fleet.documents.document import dig
from tests.support.engine import Project
from tests.support.fake_cloud import NAMESPACE, POOL_TYPES, RELEASE, SCALING_GROUP_TAG, declared, pool_name
from tests.support.stacks import A100, CPU, KINDS, stack

pytestmark = pytest.mark.slow

SECRET, PLAIN_PASSWORD = "s3cret-from-pulumi", "pa55word-in-a-file"

OWN_PROGRAM = """
import pulumi
from flyte_fleet import Fleet

cluster = pulumi.CustomResource("{provider}:test:Cluster", "cluster", {{"name": None}})
args = Fleet.config()
args["cluster"]["name"] = cluster.name
fleet = Fleet("fleet", args)
pulumi.export("helm_values", fleet.helm_values)
pulumi.export("pool_ids", {{name: pool.id for name, pool in fleet.pools.items()}})
"""


def varied(kind, **edits):
    pools = {
        "spot": {"machine": CPU[kind], "max": 9, "spot": True},
        "gpu": {"labels": {"team": "vision"}, "taints": ["dedicated=flyte:NoSchedule", "bare:NoExecute"]},
        "mig": {"machine": A100[kind], "max": 2, "partition": "2g.10gb"},
    }
    return stack(kind, pools=pools, **edits)


def assert_state_matches_planned_nodes(project):
    plan = project.assessment().plan
    made = [(each["type"], each["inputs"]) for each in project.resources() if each["type"] in POOL_TYPES]
    by_name = {pool_name(*each): declared(*each) for each in made}
    assert sorted(by_name) == [pool.name for pool in plan.pools]
    for pool in plan.pools:
        labels, taints = by_name[pool.name]
        platform, node = plan.declaration.platform, pool.nodes[0]
        assert labels.items() <= node.labels.items()
        assert all(platform.reserves(key) for key in node.labels.keys() - labels.keys())
        automatic = set(platform.automatic_taints(pool.hardware, existing=False))
        assert taints == (set(node.taints) - automatic) | set(platform.restated_taints(pool.hardware))


@pytest.mark.parametrize("kind", KINDS)
def test_up_then_a_quiet_preview_then_destroy(tmp_path, kind):
    project = Project(tmp_path)
    (project.root / "own.yaml").write_text(
        f"configuration:\n  database: {{host: db.internal, password: {PLAIN_PASSWORD}}}\nservice: {{type: null}}\n"
    )
    secret_values = {"configuration": {"inline": {"webhook": {"pin": project.encrypt(SECRET)}}}}
    project.configure(varied(kind, flyte={"values_files": ["own.yaml"], "secret_values": secret_values}))

    first = project.up()

    assert_state_matches_planned_nodes(project)
    assessment = project.assessment()
    plan = assessment.plan
    assert project.outputs() == {
        "helm_values": plan.overlay,
        "manifests": list(plan.manifests),
        "placement": assessment.placement_data(),
        "daemonset_tolerations": list(plan.daemonset_tolerations),
    }
    components = {each["type"] for each in project.resources() if each["type"].startswith("flyte-fleet:")}
    names = ["Fleet", "NodePools", "PoolRecord", "FlyteRelease", *(["DevicePlugin"] if kind != "gke" else [])]
    assert components == {f"flyte-fleet:index:{name}" for name in names}

    objects = [each["inputs"] for each in project.cloud.objects()]
    assert all(manifest in objects for manifest in plan.manifests)
    assert project.cloud.pools()["cpu"]["nodes"] >= 1
    values = project.cloud.objects(RELEASE)[0]["inputs"]["values"]
    assert values["configuration"]["database"] == {"host": "db.internal", "password": PLAIN_PASSWORD}
    assert values["service"] == {"type": None}
    assert values["configuration"]["inline"]["webhook"] == {"pin": SECRET}
    assert values["configuration"]["inline"]["plugins"] == plan.overlay["configuration"]["inline"]["plugins"]

    stages = [POOL_TYPES, ("kubernetes:apps/v1:DaemonSet",), ("kubernetes:core/v1:PodTemplate",), (RELEASE,)]
    calls = project.cloud.take_calls()
    order = [place for _, type_, _ in calls for place, types in enumerate(stages) if type_ in types]
    assert order == sorted(order)
    assert calls[-1][1] == RELEASE

    if kind == "eks":
        tags = [each["inputs"] for each in project.cloud.objects(SCALING_GROUP_TAG)]
        for pool in plan.pools:
            group = dig(project.cloud.pools()[pool.name], "computed", "resources", 0, "autoscalingGroups", 0, "name")
            on_group = {tag["tag"]["key"]: tag["tag"]["value"] for tag in tags if tag["autoscalingGroupName"] == group}
            assert on_group == pool.autoscaler_tags != {}

    # The autoscaler's doing is no change.
    project.cloud.scale("gpu", 3)
    second = project.preview("--expect-no-changes")

    assert "db.internal" in first.text
    for text in (first.text, second.text, json.dumps(first.events), project.state_file.read_text()):
        assert SECRET not in text
        assert PLAIN_PASSWORD not in text
        assert "stand-in-cluster-token" not in text

    project.destroy()

    assert project.resources() == []
    assert sorted(each["type"] for each in project.cloud.objects()) == [NAMESPACE, RELEASE]


@pytest.mark.parametrize(("kind", "provider"), [("gke", "gcp"), ("eks", "aws"), ("aks", "azure-native")])
def test_a_fleet_in_the_program_that_creates_its_cluster(tmp_path, kind, provider):
    project = Project(tmp_path, varied(kind), OWN_PROGRAM.format(provider=provider), name="platform")

    preview = project.preview()
    project.up()

    assert preview.pool_changes() == dict.fromkeys(("cpu", "gpu", "mig", "spot"), "added")
    assert "output<string>" in preview.text
    assert_state_matches_planned_nodes(project)
    assert project.outputs()["helm_values"] == project.assessment().plan.overlay
    assert project.outputs()["pool_ids"] == {name: pool["id"] for name, pool in project.cloud.pools().items()}
    project.preview("--expect-no-changes")
