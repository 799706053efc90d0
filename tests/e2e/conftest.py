import os
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.check_crds.crds import crds_in
from tests.e2e.programs import CRD_FOLDERS
from tests.e2e.services import Services


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="Write tests/recorded/pods and autoscalers anew.")
    parser.addoption("--crds", type=Path, help="A folder with Karpenter's CRDs in aws/ and kwok/.")


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def isolated():
    # Flyte's server and Karpenter listen on every address, and have no login.
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these tests with `make e2e`."
    with pytest.MonkeyPatch.context() as patch:
        for variable in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("AWS_")]:
            patch.delenv(variable)
        for variable in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(variable, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session")
def services(isolated):
    with ExitStack() as cleanup:
        yield Services(cleanup)


@pytest.fixture(scope="session")
def crds(request):
    """Return the CRDs of each of Karpenter's providers."""
    return {name: crds_in(request.config.getoption("crds") / name) for name in CRD_FOLDERS}


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack
