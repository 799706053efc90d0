"""Installs for real, from a conda channel in a folder."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import rattler

from flyte_fleet.commands.rehearse.servers import free_ports
from flyte_fleet.commands.rehearse.toolchain import conda
from flyte_fleet.commands.rehearse.toolchain.builds import BUILDS
from flyte_fleet.commands.rehearse.toolchain.programs import ensure_programs, user_cache
from flyte_fleet.findings import FleetError
from tests.support.tools import tool_path

pytestmark = pytest.mark.slow

HELM = BUILDS["helm"]


def script(path, says):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho {says}\n")
    path.chmod(0o755)
    return path


def publish(channel, *builds):
    """Each build is a package's name, version and build number, and the programs in it."""
    subdir = channel / str(rattler.Subdir.current())
    subdir.mkdir(parents=True)
    index = {}
    for name, version, number, programs in builds:
        record = {"name": name, "version": version, "build": f"h_{number}", "build_number": number}
        record |= {"depends": ["never-needed"], "subdir": subdir.name}
        paths = [{"_path": f"bin/{program}", "path_type": "hardlink"} for program in programs]
        files = {f"bin/{program}": f"#!/bin/sh\necho {version}-{number}\n" for program in programs}
        files["info/index.json"] = json.dumps(record)
        files["info/paths.json"] = json.dumps({"paths_version": 1, "paths": paths})
        archive = subdir / f"{name}-{version}-h_{number}.tar.bz2"
        with tarfile.open(archive, "w:bz2") as package:
            for path, text in files.items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(text), 0o755
                package.addfile(member, io.BytesIO(text.encode()))
        index[archive.name] = record | {"sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
    (subdir / "repodata.json").write_text(json.dumps({"info": {"subdir": subdir.name}, "packages": index}))


def said_by(program):
    return subprocess.run([program], capture_output=True, text=True, check=True).stdout.strip()


def folders(cache):
    return [path.name for path in cache.iterdir() if path.is_dir()]


@pytest.fixture
def channel(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(conda, "CHANNEL", (tmp_path / "channel").as_uri())
    return tmp_path / "channel"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "a cache"


def test_a_program_on_path_is_used_and_nothing_is_written(channel, cache, tmp_path):
    own = script(tmp_path / "bin/helm", "own")
    assert ensure_programs(["helm"], cache) == {"helm": own}
    assert not cache.exists()


def test_the_newest_build_of_the_pinned_version_is_installed_once(channel, cache, capsys):
    versions = [(HELM.version, 1), (HELM.version, 0), ("99.0", 2)]
    publish(channel, *(("kubernetes-helm", version, number, ["helm"]) for version, number in versions))
    first = ensure_programs(["helm"], cache)
    assert said_by(first["helm"]) == f"{HELM.version}-1"
    assert ensure_programs(["helm"], cache) == first
    assert capsys.readouterr().err.count("Installing") == 1
    assert folders(cache) == [HELM.folder]


def test_a_pulumi_without_its_python_host_is_passed_over(channel, cache, tmp_path):
    own = script(tmp_path / "bin/pulumi", "own")
    version = BUILDS["pulumi"].version
    publish(
        channel, ("pulumi-core", version, 0, ["pulumi"]), ("pulumi-sdk-python", version, 0, BUILDS["pulumi"].helpers)
    )
    installed = ensure_programs(["pulumi"], cache)["pulumi"]
    assert installed.with_name("pulumi-language-python").exists()
    script(tmp_path / "bin/pulumi-language-python", "own")
    assert ensure_programs(["pulumi"], cache)["pulumi"] == own


def test_runs_at_once_share_one_install(channel, cache, capsys):
    publish(channel, ("kubernetes-helm", HELM.version, 0, ["helm"]))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: said_by(ensure_programs(["helm"], cache)["helm"]), range(4)))
    assert answers == [f"{HELM.version}-0"] * 4
    assert capsys.readouterr().err.count("Installing") == 1


def test_what_an_interrupted_install_left_is_replaced(channel, cache):
    publish(channel, ("kubernetes-helm", HELM.version, 0, ["helm"]))
    script(cache / f"{HELM.folder}.partial/prefix/bin/helm", "half")
    (cache / HELM.folder / "bin").mkdir(parents=True)
    assert said_by(ensure_programs(["helm"], cache)["helm"]) == f"{HELM.version}-0"
    assert folders(cache) == [HELM.folder]


def test_a_platform_without_the_build_is_named(channel, cache):
    publish(channel, ("kubernetes-helm", "0.1", 0, ["helm"]))
    with pytest.raises(FleetError, match=rf"(?s)no build .* for {rattler.Subdir.current()}.*put helm on PATH"):
        ensure_programs(["helm"], cache)
    assert folders(cache) == []


def test_a_channel_that_does_not_answer_is_a_clear_error(channel, cache, monkeypatch):
    monkeypatch.setattr(conda, "CHANNEL", f"http://127.0.0.1:{free_ports(1)[0]}/channel")
    with pytest.raises(FleetError, match=r"(?s)the download failed.*Check the network"):
        ensure_programs(["helm"], cache)


def test_a_damaged_download_is_not_installed(channel, cache):
    publish(channel, ("kubernetes-helm", HELM.version, 0, ["helm"]))
    next(channel.glob("*/*.bz2")).write_bytes(b"cut short")
    with pytest.raises(FleetError, match="the download failed"):
        ensure_programs(["helm"], cache)
    assert folders(cache) == []


def test_a_cache_that_cannot_be_written_is_a_clear_error(channel, cache):
    cache.write_text("a file")
    with pytest.raises(FleetError, match=r"(?s)cannot be written.*FLYTE_FLEET_CACHE"):
        ensure_programs(["helm"], cache)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"FLYTE_FLEET_CACHE": "/chosen", "XDG_CACHE_HOME": "/xdg"}, "/chosen"),
        ({"XDG_CACHE_HOME": "/xdg"}, "/xdg/flyte-fleet"),
        ({"XDG_CACHE_HOME": "relative"}, "/home/user/.cache/flyte-fleet"),
        ({}, "/home/user/.cache/flyte-fleet"),
    ],
)
def test_where_the_cache_is(monkeypatch, variables, expected):
    for name, value in {"HOME": "/home/user", "FLYTE_FLEET_CACHE": "", "XDG_CACHE_HOME": "", **variables}.items():
        monkeypatch.setenv(name, value)
    assert user_cache() == Path(expected)


def test_finding_programs_does_not_import_the_installer():
    code = "import sys, flyte_fleet.commands.rehearse.toolchain.programs; sys.exit('rattler' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "command", ["pulumi version", "helm version", "etcd --version", "kube-scheduler --version", "actionlint --version"]
)
def test_the_real_builds_run_without_their_packages_dependencies(command):
    name, argument = command.split()
    environment = {"PULUMI_SKIP_UPDATE_CHECK": "true"}
    said = subprocess.run([tool_path(name), argument], capture_output=True, text=True, check=True, env=environment)
    assert any(char.isdigit() for char in said.stdout)
