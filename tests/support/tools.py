"""The real programs that tests run. One that cannot be had fails the test."""

from functools import cache
from pathlib import Path

from flyte_fleet.toolchain.programs import ensure_programs

TOOLS = Path(__file__).parents[2] / ".tools"


@cache
def tool_path(name):
    return ensure_programs([name], TOOLS)[name]
