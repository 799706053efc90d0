"""Changes to identities and plugins, which move no task and still break one."""

import pytest

from flyte_fleet.documents.document import nested
from tests.commands.diff.support import edited, files, run
from tests.support.fleets import KINDS, fleet
from tests.support.releases import IDENTITY, password, release_values, working_flyte

OTHER = {kind: name.replace("flyte", "other").replace("1234567", "7654321", 1) for kind, name in IDENTITY.items()}


def stack(kind="eks", major=2, **flyte):
    secrets = {"secret_values": password(major, {"secure": "v1:a"})}
    return fleet(kind, major, flyte=working_flyte(kind, major) | secrets | flyte, deploy="all")


def change(folder, old, **flyte):
    return run(*files(folder, old, edited(old, flyte=flyte)))


@pytest.mark.parametrize("major", [1, 2])
def test_a_removed_plugin_is_named_and_an_added_one_is_not(tmp_path, major):
    answer = change(tmp_path, stack(major=major, plugins=["ray", "mpi"]), plugins=["mpi", "pytorch"])
    assert "no longer lists ray, so" in answer.message("plugin-removed")
    assert not change(tmp_path, stack(major=major), plugins=["pytorch"]).ids


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_another_identity_gets_a_warning(tmp_path, kind, major):
    old = stack(kind, major)
    [annotation] = release_values(kind, major)["serviceAccount"]["annotations"]
    server = nested(("serviceAccount", "annotations", annotation), OTHER[kind])
    assert change(tmp_path, old, task_identity=OTHER[kind]).ids == ["task-identity-changed"]
    assert "is removed" in change(tmp_path, old, task_identity=None).message("task-identity-changed")
    assert change(tmp_path, old, values=server).ids == ["server-identity-changed"]
    assert not change(tmp_path, old).ids


def test_a_secret_identity_may_only_have_been_encrypted_again(tmp_path):
    old = stack(task_identity={"secure": "v1:a"})
    assert "encrypted again" in change(tmp_path, old, task_identity={"secure": "v1:b"}).message("task-identity-changed")
    assert not change(tmp_path, old).ids


@pytest.mark.parametrize(
    ("major", "edit", "accounts"),
    [
        (2, {"namespace": "ml"}, ["ml/flyte-binary", "ml/flyte-tasks"]),
        (1, {"namespace": "ml"}, ["ml/flyte-binary"]),
        (1, {"release": "prod"}, ["flyte/prod-flyte-binary"]),
        (2, {"pod_template": {"serviceAccountName": "jobs"}}, ["flyte/jobs"]),
    ],
)
def test_each_account_that_an_identity_must_newly_trust_is_named(tmp_path, major, edit, accounts):
    message = change(tmp_path, stack(major=major), **edit).message("service-account-changed")
    assert [word.rstrip(".") for word in message.split() if "/" in word] == accounts


def test_without_identities_a_new_namespace_needs_no_trust(tmp_path):
    assert "service-account-changed" not in change(tmp_path, fleet(), namespace="ml").ids
