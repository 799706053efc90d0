import pytest

from tests.support import tools


@pytest.fixture(autouse=True)
def _keep_the_quick_tests_quick(request, monkeypatch):
    """A test that runs a real program without the mark `slow` fails, so `make quick` never needs an install."""
    monkeypatch.setattr(tools, "IS_QUICK_TEST", request.node.get_closest_marker("slow") is None)
