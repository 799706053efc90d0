"""A stand-in for every node's kubelet: it registers nodes, runs the pods that are bound to them, and reports on each.

It enforces no resource limit, and does not wait out a probe's initial delay.
"""

import threading
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPConnection

from flyte_fleet.commands.rehearse.api import Refused
from flyte_fleet.commands.rehearse.servers import LOOPBACK
from flyte_fleet.documents.document import dig
from flyte_fleet.kube.pods import is_sidecar
from tests.e2e.containers import Sandbox, find_image
from tests.e2e.services import credentials_of

_POLL_SECONDS = 0.5
_SIDECAR_GRACE_SECONDS = 60
_SYSTEM_NODE = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {"name": "system", "labels": {"kubernetes.io/os": "linux"}},
    "status": {"allocatable": {"cpu": "16", "memory": "64Gi", "ephemeral-storage": "100Gi", "pods": "110"}},
}


class Kubelet:
    def __init__(self, cluster, folder, cleanup, runs_programs=True):
        """Without `runs_programs`, every pod is reported ready and nothing runs in it."""
        self._cluster, self._folder, self._runs_programs = cluster, folder, runs_programs
        # By uid. They stay here after Flyte has deleted their pods.
        self._runs = {}
        self._closing = threading.Event()
        self._register(_SYSTEM_NODE)
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        cleanup.callback(self._close, watcher)

    @property
    def pods(self):
        """Every pod that was ever bound to a node, as the API server stored it."""
        return [run.pod for run in list(self._runs.values())]

    def add_pools(self, plan):
        """Give each pool one node, unless it has one."""
        known = {node["metadata"]["name"] for node in self._cluster.items("/api/v1/nodes")}
        for pool in plan.pools:
            if pool.name not in known:
                self._register(pool.nodes[0].manifest())

    def logs(self, lines=15):
        """Return the end of each container's log, for a failed test's message."""
        return "\n".join(
            f"--- {log.parent.name}/{log.stem}\n" + "\n".join(log.read_text(errors="replace").splitlines()[-lines:])
            for log in sorted(self._folder.glob("*/*.log"))
        )

    def _register(self, node):
        status = node["status"] | {"conditions": [{"type": "Ready", "status": "True"}]}
        self._cluster.call("POST", "/api/v1/nodes", node | {"status": status})

    def _watch(self):
        while not self._closing.wait(_POLL_SECONDS):
            bound = {
                pod["metadata"]["uid"]: pod for pod in self._cluster.items("/api/v1/pods?fieldSelector=spec.nodeName!=")
            }
            for uid in bound.keys() - self._runs.keys():
                folder = self._folder / f"{bound[uid]['metadata']['name']}-{uid[:4]}"
                folder.mkdir(parents=True)
                self._runs[uid] = _PodRun(self._cluster, bound[uid], folder, self._runs_programs)
            for uid, run in self._runs.items():
                if uid not in bound or "deletionTimestamp" in bound[uid]["metadata"]:
                    run.deleted.set()

    def _close(self, watcher):
        self._closing.set()
        watcher.join()
        for run in self._runs.values():
            run.deleted.set()
        for run in self._runs.values():
            run.join()


class _Deleted(Exception):
    pass


class _PodRun(threading.Thread):
    def __init__(self, cluster, pod, folder, runs_programs):
        super().__init__(daemon=True)
        self.pod, self.deleted = pod, threading.Event()
        self._cluster, self._folder, self._runs_programs = cluster, folder, runs_programs
        self._namespace = f"/api/v1/namespaces/{pod['metadata']['namespace']}"
        self._path = f"{self._namespace}/pods/{pod['metadata']['name']}"
        self._start_time = _now()
        # By name. None stands for an image that has no program here.
        self._containers = {}
        self.start()

    def run(self):
        try:
            self._run_once()
            while self.pod["spec"]["restartPolicy"] == "Always":
                self._sleep(2)
                self._run_once()
        except _Deleted:
            pass
        except Exception:
            (self._folder / "kubelet.log").write_text(traceback.format_exc())
            self._report("Failed")
        self._end(self._containers, 5)
        self.deleted.wait()
        with suppress(Refused):
            uid = self.pod["metadata"]["uid"]
            self._cluster.call("DELETE", self._path, {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})

    def _run_once(self):
        spec = self.pod["spec"]
        inits, mains = spec.get("initContainers", []), spec["containers"]
        if not self._containers:
            account = self._cluster.call("GET", f"{self._namespace}/serviceaccounts/{spec['serviceAccountName']}")
            self._sandbox = Sandbox(self._cluster, self.pod, self._folder, credentials_of(account))
        has_failed = False
        for init in inits:
            container = self._start(init)
            while container and not is_sidecar(init) and container.exit_code is None:
                self._sleep()
            if has_failed := bool(container and container.exit_code):
                break
        else:
            running, was_ready = [self._start(main) for main in mains], None
            while not all(running) or any(container.exit_code is None for container in running):
                if not was_ready and (is_ready := all(map(self._is_ready, mains))) != was_ready:
                    self._report("Running", was_ready := is_ready)
                self._sleep()
            has_failed = any(container.exit_code for container in running)
        self._end([init["name"] for init in inits], _SIDECAR_GRACE_SECONDS)
        self._report("Running" if spec["restartPolicy"] == "Always" else "Failed" if has_failed else "Succeeded")

    def _start(self, spec):
        image = find_image(spec["image"]) if self._runs_programs else None
        self._containers[spec["name"]] = image and self._sandbox.start(spec, image)
        return self._containers[spec["name"]]

    def _end(self, names, grace_seconds):
        for container in filter(None, map(self._containers.get, names)):
            container.stop(grace_seconds)

    def _sleep(self, seconds=_POLL_SECONDS):
        if self.deleted.wait(seconds):
            raise _Deleted

    def _is_ready(self, spec):
        probe = dig(spec, "readinessProbe", "httpGet")
        if probe is None or self._containers[spec["name"]] is None:
            return True
        ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
        connection = HTTPConnection(LOOPBACK, ports.get(probe["port"], probe["port"]), timeout=5)
        try:
            connection.request("GET", probe["path"])
            return connection.getresponse().status < 400
        except OSError:
            return False
        finally:
            connection.close()

    def _report(self, phase, is_ready=False):
        spec = self.pod["spec"]
        holds = {"PodScheduled": True, "Initialized": True, "ContainersReady": is_ready, "Ready": is_ready}
        status = {
            "phase": phase,
            "startTime": self._start_time,
            "conditions": [
                {"type": kind, "status": str(value), "lastTransitionTime": _now()} for kind, value in holds.items()
            ],
            "initContainerStatuses": [self._status(each, is_ready) for each in spec.get("initContainers", ())],
            "containerStatuses": [self._status(each, is_ready) for each in spec["containers"]],
        }
        with suppress(Refused):
            self._cluster.call("PATCH", f"{self._path}/status", {"status": status})

    def _status(self, spec, is_ready):
        container = self._containers.get(spec["name"])
        state = {"running": {"startedAt": self._start_time}}
        if container and (code := container.exit_code) is not None:
            ending = {"exitCode": code, "reason": "Error" if code else "Completed"}
            state = {"terminated": ending | {"startedAt": self._start_time, "finishedAt": _now()}}
        named = {"name": spec["name"], "image": spec["image"], "imageID": "", "restartCount": 0}
        return named | {"ready": is_ready, "state": state}


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
