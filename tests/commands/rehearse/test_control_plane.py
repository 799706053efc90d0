"""The control plane keeps to loopback, and leaves nothing behind however it ends."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from flyte_fleet.commands.rehearse import control_plane as module
from flyte_fleet.commands.rehearse.api import Api, Refused
from flyte_fleet.commands.rehearse.control_plane import control_plane
from flyte_fleet.commands.rehearse.errors import RehearsalFailed
from flyte_fleet.commands.rehearse.servers import free_ports
from flyte_fleet.commands.rehearse.signals import uninterrupted
from flyte_fleet.kube.nodes import Node
from tests.support.control_plane import control_plane_programs
from tests.support.tools import TOOLS

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
ROOM = {"cpu": 4000, "pods": 10_000}


def processes_in(folder):
    commands = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            commands.append(path.read_bytes())
    return [command for command in commands if bytes(folder) in command]


def eventually(holds):
    for _ in range(2400):
        if holds():
            return True
        time.sleep(0.05)
    return False


def pod(**spec):
    return {"spec": {"containers": [{"name": "task", "image": "task"}], **spec}}


def node(name):
    return Node(name, {"name": name}, (), ROOM, ROOM)


def program(folder, name, body):
    path = folder / name
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where temporary files go."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_every_feasible_node_is_reported_and_a_load_replaces_the_last(cluster):
    cluster.load([node("old")], [])
    cluster.load([node("a"), node("b")], [])
    anywhere, on_a, nowhere = cluster.ask([pod(), pod(nodeSelector={"name": "a"}), pod(nodeSelector={"name": "old"})])
    assert (anywhere.nodes, on_a.nodes, nowhere.nodes) == ({"a", "b"}, {"a"}, set())
    assert "didn't match" in nowhere.message


def test_what_only_the_users_cluster_has_does_not_stop_a_pod(cluster):
    cluster.load([node("a")], [])
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    own = {"priorityClassName": "high", "runtimeClassName": "nvidia", "serviceAccountName": "tasks"}
    assert cluster.ask([pod(volumes=volumes, schedulerName="volcano", **own)])[0].nodes == {"a"}


def test_unknown_fields_are_refused(cluster):
    template = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "t", "namespace": "new"}}
    ((_, reason),) = cluster.load([node("a")], [template | {"template": pod(tolerashuns=[])}])
    assert "unknown field" in reason
    assert "unknown field" in cluster.ask([pod(tolerashuns=[])])[0].denied


def test_a_second_plane_survives_a_taken_port_and_refuses_the_firsts_token(cluster, scratch, monkeypatch):
    first = cluster.plane
    offers = [free_ports(3), [*free_ports(2), first.extender.server_address[1]]]
    monkeypatch.setattr(module, "free_ports", lambda count: offers.pop() if offers else free_ports(count))
    monkeypatch.setenv("ETCD_DATA_DIR", str(scratch / "elsewhere"))
    with control_plane(control_plane_programs()) as second:
        assert not offers
        assert second.api.get("/api/v1/nodes")["items"] == []
        assert second.servers.folder.stat().st_mode & 0o077 == 0
        stranger = Api(second.port, second.certificate, first.token)
        with pytest.raises(Refused, match="401"):
            stranger.get("/api/v1/nodes")
        stranger.close()
        assert len(processes_in(scratch)) == 4
    assert (processes_in(scratch), list(scratch.iterdir())) == ([], [])
    assert first.api.is_ready()


def test_the_servers_listen_on_loopback_only(cluster):
    cluster.load([node("a")], [])
    descriptors = [
        path for each in cluster.plane.servers._running.values() for path in Path(f"/proc/{each.pid}/fd").iterdir()
    ]
    sockets = {os.path.realpath(path).rpartition("/")[2] for path in descriptors}
    tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
    rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()[1:]]
    listening = [row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    assert listening == ["0100007F"] * 3


def test_a_server_that_dies_is_quoted_and_the_others_are_ended(scratch, tmp_path):
    programs = control_plane_programs() | {"etcd": program(tmp_path, "etcd", "echo disk is full; exit 3")}
    with pytest.raises(RehearsalFailed, match="etcd stopped with status 3: disk is full"), control_plane(programs):
        pass
    assert (processes_in(scratch), list(scratch.iterdir())) == ([], [])


@pytest.mark.parametrize(
    ("body", "message"), [("echo Kubernetes v1.29.4", "1.29, which has no mutating"), ("exit 1", "which version")]
)
def test_an_unusable_api_server_is_refused(tmp_path, body, message):
    programs = control_plane_programs() | {"kube-apiserver": program(tmp_path, "kube-apiserver", body)}
    with pytest.raises(RehearsalFailed, match=message), control_plane(programs):
        pass


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_leaves_no_process_or_file(scratch, sent, status):
    control_plane_programs()
    environment = {**os.environ, "TMPDIR": str(scratch), "FLYTE_FLEET_CACHE": str(TOOLS)}
    command = [Path(sys.executable).with_name("flyte-fleet"), "rehearse", "local"]
    # A shell starts background jobs with SIGINT ignored, and children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, cwd=ROOT, env=environment, stderr=subprocess.PIPE, text=True) as rehearsal:
        signal.signal(signal.SIGINT, before)
        assert eventually(lambda: rehearsal.poll() is not None or list(scratch.glob("*/apiserver.key")))
        rehearsal.send_signal(sent)
        assert "Traceback" not in rehearsal.communicate()[1]
    assert rehearsal.returncode == status
    if sent == signal.SIGKILL:
        eventually(lambda: not processes_in(scratch))
    assert (processes_in(scratch), list(scratch.iterdir())) == ([], [])


def test_a_second_ctrl_c_waits_for_the_cleaning_up():
    steps = []
    before = signal.signal(signal.SIGINT, lambda *_: steps.append("interrupted"))
    with uninterrupted():
        signal.raise_signal(signal.SIGINT)
        steps.append("cleaned up")
    signal.signal(signal.SIGINT, before)
    assert steps == ["cleaned up", "interrupted"]
