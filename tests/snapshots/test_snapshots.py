"""Every change of a shipped stack's output shows here. If you meant it, run `make snapshots` and read the diff."""

import pytest

from tests.snapshots.take import FOLDER, STACKS, snapshot


def test_every_shipped_stack_has_a_snapshot():
    assert sorted(path.parent.name for path in FOLDER.glob("*/urns.txt")) == STACKS


@pytest.mark.parametrize("stack", STACKS)
def test_the_rendered_files_and_the_urns_are_as_recorded(stack):
    assert snapshot(stack) == {path.name: path.read_text() for path in (FOLDER / stack).iterdir()}
