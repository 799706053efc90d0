"""`diff` on edits of a foundation's project, subscription and zones."""

import pytest

from flyte_fleet.flyte.values import merge_values
from flyte_fleet.plan.planner import make_plan
from flyte_fleet.resources.cluster import cluster_identifier
from flyte_fleet.spec.stack import load_stack
from tests.commands.diff.support import files, run
from tests.foundation.support import foundation_stack

SUBSCRIPTION = "azure-native:subscriptionId"


def in_accounts(folder, kind, key, *accounts):
    stack = foundation_stack(kind, protect=False)
    paths = files(folder, stack, stack)
    for path, account in zip(paths, accounts, strict=True):
        path.write_text(path.read_text() + (f"  {key}: {account}\n" if account else ""))
    return paths


def identity(path):
    plan = make_plan(load_stack(path))
    names = [pool.nodes[0].labels[plan.declaration.platform.pool_label] for pool in plan.pools]
    return {cluster_identifier(plan.declaration), *names}


def test_another_project_is_another_cluster_with_other_pool_names(tmp_path):
    old, new = in_accounts(tmp_path, "gke", "gcp:project", "acme-a", "acme-b")
    assert not identity(old) & identity(new)
    assert "gcp:project: acme-a to acme-b" in run(old, new).message("foundation-replaced")


@pytest.mark.parametrize(("accounts", "word"), [((None, "acme"), "gains"), (("acme", None), "loses")])
def test_naming_the_project_later_is_announced(accounts, word, tmp_path):
    answer = run(*in_accounts(tmp_path, "gke", "gcp:project", *accounts))
    assert f"{word} gcp:project" in answer.message("cluster-changed")


def test_another_subscription_is_refused_since_the_provider_moves_nothing(tmp_path):
    old, new = in_accounts(tmp_path, "aks", SUBSCRIPTION, "one", "two")
    assert identity(old) == identity(new)
    assert "leaves all that is deployed" in run(old, new).message("foundation-edit-refused")


def test_naming_the_subscription_later_replaces_nothing(tmp_path):
    answer = run(*in_accounts(tmp_path, "aks", SUBSCRIPTION, None, "one"))
    assert (answer.status, set(answer.ids)) == (0, {"access-changed"})


@pytest.mark.parametrize(
    ("before", "after", "moves"),
    [("ab", "ac", True), ("", "b", True), ("a", "", True), ("ab", "ba", False), ("ab", "abf", False)],
)
def test_an_edit_of_the_clusters_zones_says_if_gkes_system_pool_moves(before, after, moves, tmp_path):
    old, new = (
        merge_values(foundation_stack("gke"), {"cluster": {"zones": [f"us-central1-{z}" for z in zones] or None}})
        for zones in (before, after)
    )
    assert ("system-pool-replaced" in run(*files(tmp_path, old, new)).ids) == moves
