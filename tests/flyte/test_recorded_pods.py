"""The model builds the pods that a real Flyte server built, and names the pools that they ran on."""

import pytest

from flyte_fleet.assessment import assess
from flyte_fleet.documents.document import Document
from flyte_fleet.placement.placer import Placer
from flyte_fleet.spec.reading import declare
from flyte_fleet.spec.workload import WorkloadSpec
from tests.support import placement_fields
from tests.support.recorded_pods import FOLDER, read_pods


@pytest.mark.parametrize("version", ["1.16.8", "2.0.42"])
def test_each_recorded_pod_equals_the_models(version):
    config, pods = read_pods(FOLDER / f"flyte-{version}.jsonl")
    placer = Placer(assess(declare(Document(config), FOLDER)).plan.installation)
    assert {pod["spec"]["nodeName"] for pod in pods} == config["pools"].keys()
    for pod in pods:
        placement = placer.place(WorkloadSpec(**pod["task"]).task())
        assert placement_fields.of_model(placement) == placement_fields.of_real_pod(pod["spec"]), pod["task"]
        assert pod["spec"]["nodeName"] in placement.eligible
