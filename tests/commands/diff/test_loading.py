import os

import pytest

from tests.commands.diff.support import command, commit, edited, git, run
from tests.support.fleets import fleet, write_stack

STACK = fleet(flyte={"values_files": ["stacks/own.yaml"]}, pools={"cpu": {"machine": "n2-standard-8", "max": 4}})
RESIZED = edited(STACK, pools={"cpu": {"max": 9}})
LEVEL = "configuration: {logging: {level: %d}}"


@pytest.fixture
def stacks(tmp_path, monkeypatch):
    """The stacks' folder of a committed project, which is the current folder and lies below the repository's top."""
    folder = tmp_path / "my repository" / "infra" / "stacks"
    folder.mkdir(parents=True)
    (folder.parent / "Pulumi.yaml").write_text("{name: flyte-fleet, stackConfigDir: stacks}")
    (folder / "own.yaml").write_text(LEVEL % 1)
    write_stack(folder, STACK, "prod")
    git(folder.parents[1], "init")
    commit(folder)
    monkeypatch.chdir(folder.parent)
    return folder


def since(base="HEAD", stack="prod"):
    return run("--base", base, stack)


def test_the_revisions_values_files_are_read_and_nothing_is_written(stacks):
    assert since().data["restarts_flyte"] is False
    (stacks / "own.yaml").write_text(LEVEL % 5)

    def everything():
        return {path: path.read_bytes() for path in stacks.parents[1].rglob("*") if path.is_file()}

    before = everything()
    assert since().data["restart_causes"] == ["configuration.logging.level"]
    assert everything() == before


def test_a_path_works_from_outside_the_repository_and_through_a_link(stacks, tmp_path, monkeypatch):
    write_stack(stacks, RESIZED, "prod")
    (tmp_path / "link").symlink_to(stacks.parent)
    monkeypatch.chdir(tmp_path)
    for path in (stacks / "Pulumi.prod.yaml", "link/stacks/Pulumi.prod.yaml"):
        assert since(stack=path).data["pools"] == {"cpu": "updated"}


def test_a_values_file_that_was_renamed_or_linked(stacks):
    (stacks / "own.yaml").rename(stacks.parents[1] / "shared.yaml")
    (stacks / "link.yaml").symlink_to("../../shared.yaml")
    write_stack(stacks, edited(STACK, flyte={"values_files": ["stacks/link.yaml"]}), "prod")
    assert (since().ids, since().data["restarts_flyte"]) == ([], False)
    commit(stacks)
    (stacks.parents[1] / "shared.yaml").write_text(LEVEL % 5)
    assert (since().ids, since().data["restarts_flyte"]) == ([], True)


def test_a_values_file_that_git_never_holds_is_read_from_disk(stacks, tmp_path):
    (stacks / ".gitignore").write_text("private.yaml")
    for path in (stacks / "private.yaml", tmp_path / "outside.yaml"):
        path.write_text(LEVEL % 2)
    write_stack(stacks, edited(STACK, flyte={"values_files": ["stacks/private.yaml", "../../outside.yaml"]}), "prod")
    commit(stacks)
    assert (since().ids, since().data["restarts_flyte"]) == ([], False)


@pytest.mark.parametrize("others", [(), ("a2-highgpu-1g",), ("a2-highgpu-1g", "a3-highgpu-8g")])
def test_removing_the_default_accelerators_pools_is_an_error_and_not_bad_input(diff, others):
    pools = {machine: {"machine": machine, "max": 1} for machine in others}
    train = {"train": {"gpus": 4, "accelerator": "L4"}}
    old = edited(fleet(), pools=pools, flyte={"default_accelerator": "L4"}, workloads=train)
    gone = {"gpu": None, "gpu-x4": None}

    answer = diff(old, pools=gone)

    assert (answer.status, answer.data["pools"]) == (1, dict.fromkeys(gone, "removed"))
    assert answer.task("train") == (["gpu-x4"], [])
    assert "removes its last pool" in answer.message("expected-pool-removed")
    assert diff(old, pools=gone | {"cpu": {"machine": "none-such"}}).status == 2
    assert diff(old, flyte={"default_accelerator": "T4"}).status == 2


def test_a_new_stack(stacks):
    write_stack(stacks, STACK, "dev")
    for answer in (since(stack="dev"), run(os.devnull, "dev")):
        assert (answer.status, answer.data["stack"], answer.data["pools"]) == (0, "new", {"cpu": "added"})


def test_a_stack_that_had_no_fleet_is_new(stacks):
    (stacks / "Pulumi.dev.yaml").write_text("config: {gcp:project: a}")
    commit(stacks)
    write_stack(stacks, STACK, "dev")
    assert (since(stack="dev").data["stack"], since(stack="dev").ids) == ("new", ["auto-provisioning"])


def test_a_deleted_stack_is_no_error_even_with_protect(stacks):
    path = write_stack(stacks, edited(STACK, pools={"cpu": {"protect": True}}), "prod")
    commit(stacks)
    assert run("prod", os.devnull).ids == ["stack-deleted"]
    git(stacks.parent, "rm", "-r", "stacks")
    for answer in (since(), since(stack=path)):
        assert (answer.status, answer.ids, answer.data["pools"]) == (0, ["stack-deleted"], {"cpu": "removed"})


def test_a_stack_whose_folder_moved(stacks):
    (stacks.parent / "Pulumi.yaml").write_text("{name: flyte-fleet}")
    (stacks / "Pulumi.prod.yaml").unlink()
    write_stack(stacks.parent, RESIZED, "prod")
    assert since().data["pools"] == {"cpu": "updated"}


@pytest.mark.parametrize("old", [b"config: [", b"\xff\xfe\xfa", b"config: {flyte-fleet:pools: {cpu: {machine: no}}}"])
def test_an_old_stack_that_does_not_load_blocks_nothing(stacks, old):
    (stacks / "Pulumi.prod.yaml").write_bytes(old)
    commit(stacks)
    write_stack(stacks, STACK, "prod")
    assert (since().status, since().ids, since().data["stack"]) == (0, ["old-stack-unreadable"], "unreadable")


def test_without_its_values_an_old_stacks_pools_are_still_compared(stacks):
    (stacks / "own.yaml").unlink()
    write_stack(stacks, edited(STACK, pools={"cpu": {"protect": True}}), "prod")
    commit(stacks)
    (stacks / "own.yaml").write_text(LEVEL % 1)
    assert (since().status, since().ids, since().data["restarts_flyte"]) == (0, ["old-stack-unreadable"], True)
    write_stack(stacks, edited(STACK, pools={"cpu": {"disk_gb": 300}}), "prod")
    assert since().ids[0] == "protected-pool"


def test_a_copy_outside_the_project_finds_the_projects_values_files(stacks, tmp_path):
    assert run(write_stack(tmp_path, RESIZED), "prod").data["pools"] == {"cpu": "updated"}


@pytest.mark.parametrize("base", ["nowhere", "--all", "-h", "", "^HEAD", "HEAD:infra", "HEAD..HEAD", "a\nb"])
def test_an_unknown_revision(stacks, base):
    answer = run(f"--base={base}", "prod")
    assert (answer.status, "the repository has no revision" in answer.errors) == (2, True)


def test_outside_a_repository_and_without_git(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    path = write_stack(tmp_path, fleet())
    assert "git finds no repository" in since(stack=path).errors
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "cannot run git" in since(stack=path).errors


@pytest.mark.parametrize(
    "arguments",
    [
        ["prod"],
        ["prod", "prod", "--base", "HEAD"],
        ["typo.yaml", "prod"],
        ["prod", "stacks/own.yaml"],
        ["--base", "HEAD", "typo"],
        ["--base", "HEAD", "stacks/Pulumi.typo.yaml"],
        [os.devnull, os.devnull],
    ],
)
def test_bad_input(stacks, arguments):
    result = command(*arguments)
    assert (result.exit_code, result.stdout, "fix:" in result.stderr) == (2, "", True)
