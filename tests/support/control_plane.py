"""One real control plane for all the tests of a process: `from tests.support.control_plane import cluster`."""

import atexit
from contextlib import ExitStack
from functools import cache

import pytest

from flyte_fleet.commands.rehearse.cluster import Cluster
from flyte_fleet.commands.rehearse.control_plane import PROGRAMS, control_plane
from tests.support.tools import tool_path


def control_plane_programs():
    return {name: tool_path(name) for name in PROGRAMS}


@cache
def shared_cluster():
    """pytest runs an imported fixture once for each module that imports it, so the sharing is done here."""
    cleanup = ExitStack()
    atexit.register(cleanup.close)
    return Cluster(cleanup.enter_context(control_plane(control_plane_programs())))


@pytest.fixture(scope="session")
def cluster():
    """Holds whatever the last test left. `load` replaces all of it."""
    return shared_cluster()
