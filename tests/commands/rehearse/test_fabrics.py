"""Pools with EFA, RDMA, InfiniBand and Autopilot's selectors, on a real API server and scheduler."""

import pytest

from flyte_fleet.commands.rehearse.comparison import rehearse
from tests.support.fleets import assessed, fleet

pytestmark = pytest.mark.slow

POOLS = {
    "eks": {"machine": "p5.48xlarge", "zones": ["us-east-1a"], "max": 2, "fabric": True, "local_ssd": True},
    "gke": {"machine": "a4-highgpu-8g", "zones": ["us-central1-b"], "max": 2, "fabric": True, "flex_start": True},
    "aks": {"machine": "Standard_ND96isr_H100_v5", "max": 2, "fabric": True, "local_ssd": True},
    "gke-autopilot": {"accelerator": "H100", "gpus": 8, "flex_start": True, "local_ssd": True},
}
MARKS = {
    "eks": "hugepages-2Mi",
    "gke": "resourceClaimTemplateName",
    "aks": "rdma/ib",
    "gke-autopilot": "gke-flex-start",
}


@pytest.mark.parametrize(
    ("kind", "major"), [("eks", 1), ("eks", 2), ("gke", 1), ("gke", 2), ("aks", 1), ("gke-autopilot", 2)]
)
def test_the_scheduler_places_tasks_that_use_them_as_the_model_does(cluster, kind, major):
    assessment = assessed(fleet(kind, major, pools={"train": POOLS[kind]}))
    rehearsal = rehearse(cluster, assessment.plan.installation, assessment.sampled)

    assert [found.message for found in rehearsal.findings if found.severity == "error"] == []
    assert any("train" in trial.pools and MARKS[kind] in str(trial.answer.admitted) for trial in rehearsal.trials)
