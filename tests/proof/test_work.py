"""How the work of `check` grows, counted in function calls and lines run, which do not depend on the machine."""

import sys

import pytest

from scripts.bench_policy import wide_fleet
from tests.support.fleets import assessed


def work(data):
    events = 0

    def count(*_):
        nonlocal events
        events += 1
        return count

    earlier = sys.gettrace()
    sys.settrace(count)
    try:
        assessed(data)
    finally:
        sys.settrace(earlier)
    return events


@pytest.mark.slow
@pytest.mark.parametrize(("minor", "plugins"), [(36, []), (35, []), (36, ["ray", "spark"])])
def test_the_work_that_taints_add_is_linear_in_pools_times_taints(minor, plugins):
    def fleet(pools, taints):
        data = wide_fleet(pools, taints)
        data["cluster"]["version"] = f"1.{minor}"
        data["flyte"]["plugins"] = plugins
        return data

    assessed(fleet(40, 1))
    few, many = work(fleet(40, 0)), work(fleet(80, 0))
    added = work(fleet(40, 10)) - few
    assert work(fleet(80, 10)) - many < 2.2 * added
    assert work(fleet(40, 20)) - few < 2.2 * added
