import os
import socket
from contextlib import ExitStack

import pytest

from tests.e2e.services import Services


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="Write tests/recorded/pods anew.")


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def services():
    # Flyte's server listens on every address, and has no login.
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these tests with `make e2e`."
    with ExitStack() as cleanup, pytest.MonkeyPatch.context() as patch:
        for variable in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(variable, os.devnull)
        for variable in [name for name in os.environ if name.lower().endswith("_proxy") or name == "AWS_PROFILE"]:
            patch.delenv(variable)
        yield Services(cleanup)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack
