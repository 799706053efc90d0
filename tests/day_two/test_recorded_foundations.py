"""A foundation outlives a release too. Neither this test nor a recorded state may change to let a later one pass."""

import json
import shutil

import pytest

from tests.day_two.record_state import CLOUD_FILE, FOUNDATIONS, RECORDED, STACK_FILE, STATE_FILE
from tests.foundation.lifecycle import password
from tests.foundation.support import KINDS
from tests.support.engine import Project
from tests.support.fake_cloud import CLUSTER_TYPES, KARPENTER_TYPES, POOL_TYPES

pytestmark = pytest.mark.slow

FOLDERS = sorted(path.parent for path in RECORDED.glob(f"*/{FOUNDATIONS}/*/{STATE_FILE}"))
UNTOUCHED = {*CLUSTER_TYPES, *POOL_TYPES, *KARPENTER_TYPES}


def test_every_kind_of_cluster_is_recorded():
    assert {folder.name for folder in FOLDERS} == set(KINDS)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parents[1].name}-{folder.name}")
def test_an_update_of_a_recorded_state_keeps_the_cluster_the_pools_and_the_password(tmp_path, folder):
    project = Project(tmp_path, (folder / STACK_FILE).read_text())
    project.pulumi("stack", "import", "--file", str(folder / STATE_FILE))
    shutil.copy(folder / CLOUD_FILE, project.cloud.path)
    recorded = json.loads((folder / STATE_FILE).read_text())["deployment"]["resources"]
    kept = {(each["type"], each["urn"].rpartition("::")[2]) for each in recorded if each["type"] in UNTOUCHED}
    before = password(project)

    run = project.up()

    # A default provider is named after its SDK's version, and comes and goes with it.
    steps = [step for step in run.steps if not step.name.startswith("default_")]
    assert [step for step in steps if step.op not in ("same", "update", "create", "read")] == []
    assert kept
    assert kept <= {(step.type, step.name) for step in steps if step.op == "same"}
    assert password(project) == before
