"""Recognising the policy in a cluster, whichever release deployed it."""

from dataclasses import replace

import pytest

from flyte_fleet.admission.by_selector import SelectorTable
from flyte_fleet.admission.by_size import SizeTable
from flyte_fleet.admission.policy import VERSION, VERSION_KEY, read_policy
from flyte_fleet.flyte.task import Task
from flyte_fleet.placement.placer import Placer
from tests.support.fleets import assessed
from tests.support.jobs import gpu_job, job_fleet, released_policy, size


@pytest.mark.parametrize(("stack", "kind"), [("gcp-prod", SizeTable), ("gcp-autopilot", SelectorTable)])
def test_the_first_releases_policy_is_known_by_its_program(stack, kind):
    manifests = released_policy(stack)
    table, version = read_policy(manifests)
    assert (type(table), version) == (kind, None)
    assert table.rooms
    manifests[0]["spec"]["mutations"][0]["jsonPatch"]["expression"] = "[]"
    assert read_policy(manifests) is None


def test_the_first_releases_policy_adds_no_tolerations_and_misses_spark():
    installation = assessed(job_fleet("gke")).plan.installation
    templates = [one for one in installation.manifests if one["kind"] == "PodTemplate"]
    placer = Placer(replace(installation, manifests=(*templates, *released_policy("gcp-prod"))))
    plain, spark = placer.place(Task(size())), placer.place_job(gpu_job("spark"), "driver")
    assert plain.admitted != plain.pod["spec"]
    assert spark.admitted == spark.pod["spec"]
    assert placer.place_job(gpu_job("ray"), "worker").eligible == ()


def test_todays_policy_is_known_by_its_version():
    *_, policy, binding = assessed(job_fleet()).plan.manifests
    table = read_policy([policy, binding]).table
    policy["spec"]["mutations"][0]["jsonPatch"]["expression"] += "\n"
    assert read_policy([policy, binding]) == (table, VERSION)
    for annotations in ({VERSION_KEY: "99"}, {}):
        policy["metadata"]["annotations"] = annotations
        assert read_policy([policy, binding]) is None
