"""What a stack that 0.1.0 deployed gains, and when."""

import shutil

import pytest
import yaml

from flyte_fleet.clouds.azure.aks import ADDED_TAGS, SPOT_TAINT
from tests.day_two.record_state import CLOUD_FILE, RECORDED, STACK_FILE, STATE_FILE
from tests.support.engine import Project

pytestmark = pytest.mark.slow


def test_an_aks_pool_gets_its_spot_label_and_its_tags_with_its_next_edit(tmp_path):
    folder = RECORDED / "0.1.0" / "aks"
    config = yaml.safe_load((folder / STACK_FILE).read_text())["config"]
    config["flyte-fleet:pools"]["spot"]["max"] += 1
    project = Project(tmp_path, config)
    project.pulumi("stack", "import", "--file", str(folder / STATE_FILE))
    shutil.copy(folder / CLOUD_FILE, project.cloud.path)

    assert project.up().pool_changes() == {"spot": "updated"}

    sent = project.cloud.pools()["spot"]["inputs"]
    assert sent["nodeLabels"][SPOT_TAINT.key] == "spot"
    assert str(SPOT_TAINT) in sent["nodeTaints"]
    assert sent["tags"].keys() == ADDED_TAGS
