"""The model of jobs against what Flyte's own plugins built."""

import json

import pytest

from flyte_fleet.flyte.config import load_config
from flyte_fleet.flyte.jobs import ROLES, build_job_pod
from flyte_fleet.flyte.pod import visible_templates
from flyte_fleet.flyte.versions import FlyteVersion
from tests.support.jobs import after_spark_webhook, as_spark_submits, read_job, recorded_jobs

CASES = list(recorded_jobs())


def comparable(spec):
    tolerations = sorted({json.dumps(toleration, sort_keys=True) for toleration in spec.get("tolerations", ())})
    resources = spec["containers"][0]["resources"] if "containers" in spec else spec["resources"]
    return spec.get("nodeSelector") or {}, spec.get("affinity") or {}, tolerations, resources


def test_every_plugin_is_recorded_on_both_majors():
    recorded = {(given["flyte"][0], case["job"]["plugin"]) for given, case in CASES}
    assert recorded == {(major, plugin) for major in "12" for plugin in ROLES}


@pytest.mark.parametrize(("given", "case"), CASES, ids=[case["id"] for _, case in CASES])
def test_builds_the_same_pods(given, case):
    config, job = load_config(given["values"], FlyteVersion.parse(given["flyte"])), read_job(case["job"])
    assert case["pods"].keys() == set(ROLES[job.plugin])
    for role, recorded in case["pods"].items():
        real = recorded
        if job.plugin == "spark":
            real = after_spark_webhook(as_spark_submits(recorded, case["job"]["roles"][role]), recorded)
        modelled = build_job_pod(config, job, role, visible_templates(config, given["manifests"]))
        assert comparable(modelled["spec"]) == comparable(real), role
