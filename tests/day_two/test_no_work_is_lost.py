"""Updates of a busy fleet under the real engine, also when they fail halfway."""

import json

import pytest

from tests.support.engine import Project
from tests.support.fake_cloud import POOL_TYPES, RELEASE
from tests.support.stacks import CPU, KINDS, stack

pytestmark = pytest.mark.slow

POD_TEMPLATE = "kubernetes:core/v1:PodTemplate"


@pytest.mark.parametrize("kind", KINDS)
def test_a_busy_fleet_is_resized_and_extended_through_two_failures(tmp_path, kind):
    small = {"machine": CPU[kind], "min": 2, "max": 8}
    pools = {"floor": small, "ceiling": small, "swapped": small}
    project = Project(tmp_path, stack(kind, pools=pools))
    project.cloud.add_namespace("flyte")
    project.up()
    for name in ("floor", "ceiling"):
        project.cloud.scale(name, 6)
    pools = {"floor": small | {"min": 0}, "ceiling": small | {"max": 4}, "swapped": small | {"disk_gb": 300}}
    project.configure(stack(kind, pools=pools | {"late": small | {"taints": ["only=late:NoSchedule"]}}))

    def points_at_late():
        (release,) = project.cloud.objects(RELEASE)
        templates = [each["inputs"]["metadata"]["name"] for each in project.cloud.objects(POD_TEMPLATE)]
        return "late" in json.dumps(release["inputs"]["values"]), "late" in templates

    def made():
        return [each["id"] for each in project.cloud.objects() if each["type"] in POOL_TYPES]

    old_pool = project.cloud.pools()["swapped"]["id"]
    project.cloud.fail_once("create", "::fleet-late")
    project.up(succeeds=False)
    assert ("late" in project.cloud.pools(), *points_at_late()) == (False, False, False)
    assert old_pool in made()

    project.cloud.fail_once("delete", "::fleet-swapped")
    project.up(succeeds=False)
    assert ("late" in project.cloud.pools(), *points_at_late()) == (True, True, True)
    assert old_pool in made()

    project.up()
    assert old_pool not in made()
    assert len(made()) == len(project.cloud.pools()) == 6
    assert [project.cloud.pools()[name]["nodes"] for name in ("floor", "ceiling")] == [6, 6]
    assert project.cloud.objects(RELEASE)[0]["inputs"]["values"] == project.assessment().plan.overlay
