"""Runs etcd, kube-apiserver and kube-scheduler on loopback, with the admission plugins of managed clusters."""

from __future__ import annotations

import json
import re
import secrets
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from flyte_fleet.commands.rehearse.api import Api
from flyte_fleet.commands.rehearse.errors import PortTaken, RehearsalFailed
from flyte_fleet.commands.rehearse.extender import Extender
from flyte_fleet.commands.rehearse.servers import LOOPBACK, TIMEOUT_SECONDS, Servers, free_ports
from flyte_fleet.commands.rehearse.signals import uninterrupted
from flyte_fleet.documents.document import Json

PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler")
_POLICY_GROUP = "admissionregistration.k8s.io"

# The Kubernetes minor from which each version of MutatingAdmissionPolicy is served.
_POLICY_VERSIONS = {36: "v1", 34: "v1beta1", 32: "v1alpha1"}
# These need what only the user's cluster has: its volumes and its other pods.
_PLUGINS_LEFT_OUT = (
    "DefaultPreemption",
    "DynamicResources",
    "InterPodAffinity",
    "NodeVolumeLimits",
    "PodTopologySpread",
    "SchedulingGates",
    "VolumeBinding",
    "VolumeRestrictions",
    "VolumeZone",
)


@contextmanager
def control_plane(programs: Mapping[str, Path]) -> Iterator[ControlPlane]:
    """Start a control plane. However the block ends, its processes are stopped and its files removed."""
    cleanup = ExitStack()
    try:
        yield _start(programs, cleanup)
    finally:
        with uninterrupted():
            cleanup.close()


def _start(programs: Mapping[str, Path], cleanup: ExitStack, attempts: int = 3) -> ControlPlane:
    try:
        return ControlPlane(programs, cleanup)
    except PortTaken:
        if attempts == 1:
            raise
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RehearsalFailed(f"the local control plane cannot start: {error}") from None
    with uninterrupted():
        cleanup.close()
    return _start(programs, cleanup, attempts - 1)


class ControlPlane:
    # These need what only the user's cluster has: its controllers and its classes.
    admission_left_out: tuple[str, ...] = ("ServiceAccount", "TaintNodesByCondition", "Priority", "RuntimeClass")

    def __init__(self, programs: Mapping[str, Path], cleanup: ExitStack) -> None:
        self.minor = _kubernetes_minor(programs["kube-apiserver"])
        served = next(version for since, version in _POLICY_VERSIONS.items() if self.minor >= since)
        self.policy_api_version = f"{_POLICY_GROUP}/{served}"
        self.extender = Extender()
        cleanup.callback(self.extender.close)
        self.servers = Servers(cleanup)
        self.token = secrets.token_urlsafe(32)
        self.certificate = self.servers.folder / "apiserver.crt"
        self.port, etcd_port, peer_port = free_ports(3)
        etcd_url = f"http://{LOOPBACK}:{etcd_port}"
        self._start_etcd(programs["etcd"], etcd_url, f"http://{LOOPBACK}:{peer_port}")
        self._start_api_server(programs["kube-apiserver"], etcd_url)
        self.api = self.servers.wait_for("the API server's certificate", self._client)
        cleanup.callback(self.api.close)
        self.servers.wait_for("the API server", lambda: self.api.is_ready() or None)
        self.kubeconfig = self._write_kubeconfig()
        self._start_scheduler(programs["kube-scheduler"])

    def _start_etcd(self, program: Path, url: str, peer_url: str) -> None:
        flags = {
            "data-dir": self.servers.folder / "etcd",
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
            # Even a single member holds an election, so short timeouts speed up the start.
            "heartbeat-interval": 20,
            "election-timeout": 200,
        }
        # This is set as a variable, since an etcd that lacks the option would refuse the flag.
        self.servers.start(program, flags, {"ETCD_UNSAFE_NO_FSYNC": "true"})

    def _start_api_server(self, program: Path, etcd_url: str) -> None:
        # The server makes this key for TLS before it reads the one for service accounts.
        key = self.certificate.with_suffix(".key")
        flags: dict[str, object] = {
            "etcd-servers": etcd_url,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "secure-port": self.port,
            "cert-dir": self.servers.folder,
            "token-auth-file": self._write("tokens.csv", f"{self.token},rehearsal,rehearsal,system:masters\n"),
            "anonymous-auth": "false",
            "authorization-mode": "RBAC",
            "service-account-issuer": f"https://{LOOPBACK}",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.0.0.0/24",
            "endpoint-reconciler-type": "none",
            "allow-privileged": "true",
            "enable-priority-and-fairness": "false",
            "enable-admission-plugins": "ExtendedResourceToleration",
            "disable-admission-plugins": ",".join(self.admission_left_out),
        }
        if not self.policy_api_version.endswith("/v1"):
            flags["feature-gates"] = "MutatingAdmissionPolicy=true"
            flags["runtime-config"] = f"{self.policy_api_version}=true"
        self.servers.start(program, flags)

    def _write_kubeconfig(self) -> Path:
        cluster = {"server": f"https://{LOOPBACK}:{self.port}", "certificate-authority": str(self.certificate)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": {"token": self.token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        return self._write("kubeconfig", json.dumps(kubeconfig))

    def _start_scheduler(self, program: Path) -> None:
        connection = {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000}
        config: Json = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": connection,
            "leaderElection": {"leaderElect": False},
            "percentageOfNodesToScore": 100,
            "profiles": [{"plugins": {"multiPoint": {"disabled": [{"name": name} for name in _PLUGINS_LEFT_OUT]}}}],
            "extenders": [
                {"urlPrefix": self.extender.url, "filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": "60s"}
            ],
        }
        self.servers.start(program, {"config": self._write("scheduler.json", json.dumps(config)), "secure-port": 0})

    def _client(self) -> Api | None:
        # The server writes the key after the certificate, so the certificate is complete once the key exists.
        is_written = self.certificate.with_suffix(".key").exists()
        return Api(self.port, self.certificate, self.token) if is_written else None

    def _write(self, name: str, text: str) -> Path:
        path = self.servers.folder / name
        path.write_text(text)
        return path


def _kubernetes_minor(api_server: Path) -> int:
    said = subprocess.run([api_server, "--version"], capture_output=True, timeout=TIMEOUT_SECONDS, check=False)
    match = re.search(rb"\bv1\.(\d+)", said.stdout)
    if not match:
        raise RehearsalFailed(f"{api_server} does not say which version of Kubernetes it is")
    if int(match[1]) < min(_POLICY_VERSIONS):
        message = f"{api_server} is Kubernetes 1.{int(match[1])}, which has no mutating admission policies"
        raise RehearsalFailed(message, "Take it off PATH, so that a pinned build is used.")
    return int(match[1])
