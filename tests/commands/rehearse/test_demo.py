"""`make demo`, less the installing of Python packages."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.tools import TOOLS

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]


def stack_files():
    return {path: path.read_bytes() for path in (ROOT / "stacks").iterdir()}


def test_the_demo_deploys_checks_and_rehearses_and_leaves_the_stacks_alone():
    before = stack_files()
    environment = os.environ | {"FLYTE_FLEET_CACHE": str(TOOLS), "PULUMI_STACK": "the-users-own"}
    demo = subprocess.run([sys.executable, ROOT / "scripts/demo.py"], env=environment, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    steps = ["flyte-fleet:index:Fleet", "resource-tolerations", "Which task runs where", "The scheduler agrees"]
    assert sorted(steps, key=demo.stdout.index) == steps
    assert stack_files() == before
    assert not list((ROOT / ".demo/home").glob("plugins/*"))
