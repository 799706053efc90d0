"""A cloud and its cluster in one file, shared by a test and the stand-in providers that the engine starts."""

import fcntl
import json
from contextlib import contextmanager
from pathlib import Path

GKE_POOL = "gcp:container/nodePool:NodePool"
EKS_POOL = "aws:eks/nodeGroup:NodeGroup"
AKS_POOL = "azure-native:containerservice:AgentPool"
POOL_TYPES = (GKE_POOL, EKS_POOL, AKS_POOL)
CLUSTER_TYPES = (
    "aws:eks/cluster:Cluster",
    "gcp:container/cluster:Cluster",
    "azure-native:containerservice:ManagedCluster",
)
LAUNCH_TEMPLATE = "aws:ec2/launchTemplate:LaunchTemplate"
SCALING_GROUP_TAG = "aws:autoscaling/tag:Tag"
NAMESPACE = "kubernetes:core/v1:Namespace"
RELEASE = "kubernetes:helm.sh/v3:Release"
NODE_POOL = "kubernetes:karpenter.sh/v1:NodePool"
NODE_CLASSES = ("kubernetes:karpenter.k8s.aws/v1:EC2NodeClass", "kubernetes:karpenter.azure.com/v1beta1:AKSNodeClass")
KARPENTER_TYPES = (NODE_POOL, *NODE_CLASSES)


def object_key(type_, id_):
    """Return the object's key, which is the same under every API version and for a patch."""
    is_kubernetes = type_.startswith("kubernetes:")
    return f"{type_.rpartition(':')[2].removesuffix('Patch') if is_kubernetes else type_} {id_}"


def pool_name(type_, inputs):
    """Return the stack's name for the pool that has these arguments."""
    return declared(type_, inputs)[0].get("flyte-fleet/pool")


def declared(type_, inputs):
    """Return a pool's labels, and its taints as (key, value, effect) in Kubernetes' spelling."""
    if type_ == AKS_POOL:
        parts = (taint.rpartition(":") for taint in inputs.get("nodeTaints", ()))
        return inputs.get("nodeLabels", {}), {(*pair.split("="), effect) for pair, _, effect in parts}
    node = inputs["nodeConfig"] if type_ == GKE_POOL else inputs
    taints = {(each["key"], each["value"], each["effect"].title().replace("_", "")) for each in node.get("taints", ())}
    return node.get("labels", {}), taints


class FakeCloud:
    def __init__(self, path):
        self.path = Path(path)

    @contextmanager
    def open(self):
        with self.path.open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            before = file.read()
            data = json.loads(before) if before else {"objects": {}, "calls": [], "failures": []}
            yield data
            if (after := json.dumps(data)) != before:
                file.truncate(0)
                file.write(after)

    def objects(self, type_=None):
        """Return the objects. Each has `type`, `id`, unwrapped `inputs` and `computed`, and a pool has `nodes`."""
        with self.open() as data:
            return [found for found in data["objects"].values() if type_ in (None, found["type"])]

    def pools(self):
        return {pool_name(each["type"], each["inputs"]): each for each in self.objects() if each["type"] in POOL_TYPES}

    def take_calls(self):
        """Return (action, type, id) for each change since the last call, in order."""
        with self.open() as data:
            calls, data["calls"] = data["calls"], []
        return [tuple(call) for call in calls]

    def claimant(self, cluster="ml"):
        """Return the stack and the fleet that have claimed the cluster, or None."""
        with self.open() as data:
            patches = data.get("patches", {}).get(object_key(NAMESPACE, f"{cluster}|default"), {})
        return next((each["flyte-fleet/claimed-by"] for each in patches.values() if each), None)

    def add(self, type_, id_, inputs):
        """Create an object outside Pulumi."""
        with self.open() as data:
            data["objects"][object_key(type_, id_)] = {"type": type_, "id": id_, "inputs": inputs, "computed": {}}

    def add_namespace(self, name, cluster="ml"):
        self.add(NAMESPACE, f"{cluster}|{name}", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    def add_release(self, values, name="flyte-binary", namespace="flyte", version="v1.16.0", cluster="ml"):
        inputs = {"name": name, "namespace": namespace, "chart": "flyte-binary", "version": version, "timeout": 300}
        self.add(RELEASE, f"{cluster}|{namespace}/{name}", inputs | {"values": values})

    def scale(self, pool, nodes):
        """Set a pool's node count, as an autoscaler would."""
        found = self.pools()[pool]
        with self.open() as data:
            data["objects"][object_key(found["type"], found["id"])]["nodes"] = nodes

    def give_outputs(self, type_, **outputs):
        """Each new resource of this type gets these outputs, such as the address of a real server."""
        with self.open() as data:
            data.setdefault("outputs", {})[type_] = outputs

    def fail_once(self, action, name):
        """The next `create`, `update` or `delete` of a resource whose URN ends with `name` fails."""
        with self.open() as data:
            data["failures"].append([action, name])

    def fail_late(self, name, times=1):
        """The next changes of a pool or release whose URN ends with `name` are accepted, and then fail."""
        with self.open() as data:
            data["failures"] += [["late", name]] * times

    def set_health(self, id_, health):
        """Make the pool or release `well`, `failed`, `short` of nodes, or `pending`."""
        with self.open() as data:
            next(each for each in data["objects"].values() if each["id"] == id_)["health"] = health

    def edit_object(self, type_, name, cluster="ml", **facts):
        """Set a Kubernetes object's `health`, or the number of `tasks` on a NodePool's nodes."""
        with self.open() as data:
            found = data["objects"][object_key(type_, f"{cluster}|{name}")]
            found |= facts
            if found.get("is_deleted") and not found.get("tasks"):
                del data["objects"][object_key(type_, found["id"])]

    def keep_contexts(self, *names):
        """From now on, only these kubeconfig contexts reach the cluster."""
        with self.open() as data:
            data["contexts"] = list(names)

    def call_from(self, address_range):
        """From now on, the Kubernetes API answers only if the cluster allows this range."""
        with self.open() as data:
            data["caller"] = address_range

    def remove(self, id_):
        """Delete something outside Pulumi."""
        with self.open() as data:
            data["objects"] = {key: each for key, each in data["objects"].items() if each["id"] != id_}
