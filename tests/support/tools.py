"""The real programs that tests run. One that cannot be had fails the test."""

from functools import cache
from pathlib import Path

from flyte_fleet.commands.rehearse.toolchain.programs import ensure_programs

TOOLS = Path(__file__).parents[2] / ".tools"
IS_QUICK_TEST = False


def tool_path(name):
    assert not IS_QUICK_TEST, f"This test runs {name}, so mark it with pytest.mark.slow."
    return _installed(name)


@cache
def _installed(name):
    return ensure_programs([name], TOOLS)[name]
