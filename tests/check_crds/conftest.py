from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.check_crds.crds import PROVIDERS, read_crds
from tests.e2e.cluster import Cluster


def pytest_addoption(parser):
    parser.addoption("--crds", type=Path, help="A folder with Karpenter's CRDs in aws/ and azure/.")


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", params=PROVIDERS)
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def cluster(kind, request, tmp_path_factory):
    """Each cloud has a NodePool CRD of its own, so each gets an API server."""
    crds = read_crds(kind, request.config.getoption("crds"), tmp_path_factory.mktemp("helm"))
    with ExitStack() as cleanup:
        cluster = Cluster(cleanup)
        for crd in crds:
            cluster.apply(crd)
        yield cluster
