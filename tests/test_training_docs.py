"""The pages on training say what the code does."""

import re

import pytest

from flyte_fleet.clouds.capacity import KEYS
from flyte_fleet.findings import FleetError
from flyte_fleet.findings.ids import SEVERITY_OF, capacity
from tests.support.fleets import assessed, fleet
from tests.test_docs import ROOT, stack_on

PAGE = ROOT / "docs" / "training.md"
VALUES = dict.fromkeys(KEYS, True) | {"capacity_block": "cr-0123456789abcdef0", "node_version": "1.36"}
EKS = {"machine": "p5.48xlarge", "max": 1, "zones": ["us-east-1a"]}
AKS = {"machine": "Standard_ND96isr_H100_v5", "max": 1}
KARPENTER = {"provisioner": "karpenter"}
# For each column: the kind of cluster, its keys, and a pool whose machine serves every key that the cloud has.
COLUMNS = {
    "EKS": ("eks", {}, EKS),
    "EKS, Karpenter": ("eks", {"karpenter": "self-managed"}, EKS | KARPENTER),
    "GKE": ("gke", {}, {"machine": "a4-highgpu-8g", "max": 1, "zones": ["us-central1-b"]}),
    "Autopilot": ("gke-autopilot", {}, {"accelerator": "H100", "gpus": 8}),
    "AKS": ("aks", {}, AKS),
    "AKS, Karpenter": ("aks", {"karpenter": "node-auto-provisioning"}, AKS | KARPENTER),
}


def table(first_heading):
    """Return the rows of the page's table that starts with this heading, each by its first cell."""
    text = re.search(rf"^\| {first_heading} \|.*?\n\n", PAGE.read_text(), re.MULTILINE | re.DOTALL)[0]
    head, _, *rows = ([cell.strip(" `") for cell in line.strip("|").split("|")] for line in text.strip().splitlines())
    return {row[0]: dict(zip(head[1:], row[1:], strict=True)) for row in rows}


def is_accepted(column, **keys):
    kind, cluster, pool = COLUMNS[column]
    try:
        assessed(fleet(kind, pools={"train": pool | keys}, cluster=cluster))
    except FleetError:
        return False
    return True


@pytest.mark.parametrize("column", COLUMNS)
def test_a_key_is_accepted_exactly_where_the_table_says(column):
    said = {key: row[column] != "no" for key, row in table("Key").items()}

    assert is_accepted(column)
    assert said == {key: is_accepted(column, **{key: value}) for key, value in VALUES.items()}


def test_each_finding_has_its_severity():
    ids = capacity.IDS | capacity.OF_A_CHANGE | capacity.OF_AN_UPDATE
    assert {name: row["Severity"] for name, row in table("Id").items()} == {name: SEVERITY_OF[name] for name in ids}


@pytest.mark.parametrize("page", [PAGE, ROOT / "docs" / "training" / "aws.md"], ids=lambda page: page.name)
def test_the_opening_examples_pass(page):
    assert [str(found) for found in stack_on(page).findings if found.severity != "note"] == []
