"""Karpenter's real controller with its kwok provider, on a fleet's NodePools."""

import json
from contextlib import suppress
from copy import deepcopy

from flyte_fleet.clouds.karpenter import NODE_POOL
from flyte_fleet.commands.rehearse.api import Refused
from flyte_fleet.commands.rehearse.servers import Servers, free_ports
from flyte_fleet.documents.document import dig
from tests.e2e.autoscalers.instance_types import InstanceTypes
from tests.e2e.autoscalers.task_cluster import TaskCluster
from tests.e2e.programs import from_path

NODE_POOLS, CLAIMS = (f"/apis/karpenter.sh/v1/{plural}" for plural in ("nodepools", "nodeclaims"))
NODES = "/api/v1/nodes"

_NODE_CLASS = {"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "kwok"}}
_LONG_AGO = "2020-01-01T00:00:00Z"
# kwok gives the pods' requests as a node's capacity, which would skew a NodePool's limit. Its label has the real count.
_TRUE_CPUS = (
    "JSONPatch{op: 'add', path: '/status/capacity/cpu', "
    "value: object.metadata.labels['karpenter.kwok.sh/instance-cpu']}"
)
_READY = "JSONPatch{op: 'add', path: '/status/conditions', value: [{'type': 'Ready', 'status': 'True'}]}"


def _policy(name, group, resource, operation, patches):
    rule = {"apiGroups": [group], "apiVersions": ["v1"], "operations": [operation], "resources": [resource]}
    spec = {
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "is-launched", "expression": "object.?status.?capacity.hasValue()"}],
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": f"[{', '.join(patches)}]"}}],
    }
    return [
        {"kind": "MutatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec},
        {"kind": "MutatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": {"policyName": name}},
    ]


_NODE_POLICIES = [
    *_policy("kwok-nodes", "", "nodes", "CREATE", [_TRUE_CPUS, _READY]),
    *_policy("kwok-claims", "karpenter.sh", "nodeclaims/status", "UPDATE", [_TRUE_CPUS]),
]


def holds(manifest, condition):
    conditions = dig(manifest, "status", "conditions") or ()
    return any(each["type"] == condition and each["status"] == "True" for each in conditions)


def karpenter_cluster(crds, cleanup):
    """Return a cluster that serves Karpenter's kinds, and on which a pod runs as soon as it has a node."""
    cluster = TaskCluster(cleanup)
    for manifest in (*crds, _NODE_CLASS):
        cluster.apply(manifest)

    def act_as_kubelet():
        for pod in cluster.items("/api/v1/pods?fieldSelector=spec.nodeName!="):
            path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
            if "deletionTimestamp" in pod["metadata"]:
                cluster.call("DELETE", f"{path}?gracePeriodSeconds=0")
            elif pod["status"]["phase"] == "Pending":
                cluster.call("PATCH", f"{path}/status", {"status": {"phase": "Running"}})

    cluster.keep_doing(act_as_kubelet, cleanup)
    return cluster


class Karpenter:
    def __init__(self, cluster, cleanup, *fleets, sold_out=(), with_defaults=()):
        """Start on the first fleet, with the machines of them all.

        The pools in `with_defaults` get Karpenter's own settings for disruption, in place of the fleet's.
        """
        self.cluster, self._with_defaults = cluster, with_defaults
        self.types = InstanceTypes([fleet.plan for fleet in fleets])
        cleanup.callback(self._clear)
        self._servers = Servers(cleanup)
        (types_file := self._servers.folder / "types.json").write_text(json.dumps(self.types.for_kwok(sold_out)))
        flags = dict(zip(("metrics-port", "health-probe-port"), free_ports(2), strict=True))
        flags |= {"instance-types-file-path": types_file, "disable-leader-election": "true"}
        # kwok has no label for a reservation's id. Without this feature, `reserved` is a capacity type like any other.
        flags |= {"feature-gates": "ReservedCapacity=false"}
        self._servers.start(from_path("karpenter-kwok"), flags, {"KUBECONFIG": str(cluster.kubeconfig)})
        self.deploy(fleets[0])

    def deploy(self, fleet):
        """Bring the cluster's objects to those of this fleet, as an update does."""
        self.fleet, plan = fleet, fleet.plan
        own = [manifest for manifests in plan.pool_manifests.values() for manifest in manifests]
        others = [manifest for manifest in plan.manifests if manifest not in own]
        self.cluster.load([*others, *_NODE_POLICIES, *self.types.daemon_sets()])
        paths = [self._apply(manifest) for manifest in own if manifest["kind"] == NODE_POOL]
        for node_pool in self.cluster.items(NODE_POOLS):
            if (name := node_pool["metadata"]["name"]) not in plan.pool_manifests:
                self.cluster.call("DELETE", f"{NODE_POOLS}/{name}", {"propagationPolicy": "Foreground"})
        self.wait_for("the NodePools", lambda: all(holds(self.cluster.call("GET", path), "Ready") for path in paths))

    def submit(self, task):
        return self.cluster.submit(self.fleet.place(task).pod)

    def node_of(self, path):
        """Wait until the pod runs, and return its Node. Return None once Karpenter says that it will start none."""

        def outcome():
            pod = self.cluster.call("GET", path)
            if pod["status"]["phase"] == "Running":
                return [self.cluster.call("GET", f"{NODES}/{pod['spec']['nodeName']}")]
            return ("karpenter", "FailedScheduling") in self.cluster.events_of(path) and [None]

        return self.wait_for("Karpenter's decision", outcome)[0]

    def start_from_zero(self, task):
        """Return the one Node that Karpenter starts for the task in an empty cluster, or None."""
        self.remove_nodes()
        node = self.node_of(self.submit(task))
        assert len(self.cluster.items(CLAIMS)) == (1 if node else 0), task
        return node

    def let_time_pass(self):
        """Make every node look as if no pod had come or gone for longer than any `consolidateAfter`."""
        for claim in self.cluster.items(CLAIMS):
            if dig(claim, "status", "lastPodEventTime") != _LONG_AGO:
                patch = {"status": {"lastPodEventTime": _LONG_AGO}}
                with suppress(Refused):
                    self.cluster.call("PATCH", f"{CLAIMS}/{claim['metadata']['name']}/status", patch)

    def wait_for(self, what, attempt):
        try:
            return self._servers.wait_for(what, lambda: attempt() or None)
        except Exception as error:
            error.add_note((self._servers.folder / f"{from_path('karpenter-kwok').name}.log").read_text()[-5000:])
            raise

    def remove_nodes(self):
        """Delete every task and every node at once, with no draining."""
        self.cluster.delete_tasks()

        def is_empty():
            left = [
                f"{kind}/{each['metadata']['name']}" for kind in (CLAIMS, NODES) for each in self.cluster.items(kind)
            ]
            for path in left:
                with suppress(Refused):
                    self.cluster.call("DELETE", path)
                    self.cluster.call("PATCH", path, {"metadata": {"finalizers": None}})
            return not left

        self.cluster.wait_for("the nodes to go", is_empty)
        self.cluster.call("DELETE", "/api/v1/namespaces/kube-system/pods?gracePeriodSeconds=0")

    def _apply(self, node_pool):
        node_pool = deepcopy(node_pool)
        node = node_pool["spec"]["template"]["spec"]
        node["nodeClassRef"] = {"group": "karpenter.kwok.sh", "kind": _NODE_CLASS["kind"], "name": "kwok"}
        if node_pool["metadata"]["name"] in self._with_defaults:
            del node_pool["spec"]["disruption"], node["expireAfter"]
        self.cluster.apply(node_pool)
        return f"{NODE_POOLS}/{node_pool['metadata']['name']}"

    def _clear(self):
        self.remove_nodes()
        self.cluster.call("DELETE", NODE_POOLS)
        self.cluster.wait_for("the NodePools to go", lambda: not self.cluster.items(NODE_POOLS))
