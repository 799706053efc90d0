"""Users' state outlives a release. Neither this test nor a recorded state may change to let a later one pass."""

import shutil

import pytest

from tests.day_two.record_state import CLOUD_FILE, RECORDED, STACK_FILE, STATE_FILE
from tests.support.engine import Project
from tests.support.fake_cloud import POOL_TYPES
from tests.support.stacks import KINDS

pytestmark = pytest.mark.slow

FOLDERS = sorted(path.parent for path in RECORDED.glob(f"*/*/{STATE_FILE}"))


def test_every_cloud_is_recorded():
    assert {folder.name for folder in FOLDERS} == set(KINDS)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_preview_against_a_recorded_state_replaces_and_deletes_nothing(tmp_path, folder):
    project = Project(tmp_path, (folder / STACK_FILE).read_text())
    project.pulumi("stack", "import", "--file", str(folder / STATE_FILE))
    shutil.copy(folder / CLOUD_FILE, project.cloud.path)

    run = project.preview()

    # A default provider is named after its SDK's version, and comes and goes with it.
    steps = [step for step in run.steps if not step.name.startswith("default_")]
    assert [step for step in steps if step.op not in ("same", "update", "create")] == []
    assert [step.op for step in steps if step.type in POOL_TYPES] == ["same"] * len(project.assessment().plan.pools)
