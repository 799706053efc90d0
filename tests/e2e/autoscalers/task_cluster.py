"""A cluster with a fleet's policies and no Flyte server. Its tasks are the model's pods."""

import secrets

from flyte_fleet.commands.rehearse import cluster as rehearsal
from flyte_fleet.documents.document import dig
from tests.e2e.cluster import Cluster

NAMESPACE = "tasks"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"


class TaskCluster(Cluster):
    # Flyte's chart would make the tasks' accounts.
    admission_left_out = (*Cluster.admission_left_out, "ServiceAccount")

    def __init__(self, cleanup):
        super().__init__(cleanup)
        self._loader = rehearsal.Cluster(self)
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})

    def load(self, manifests):
        """Replace the last call's objects with these, and wait until their policies are in force."""
        refused = self._loader.load([], manifests)
        assert not refused, [(manifest["metadata"]["name"], reason) for manifest, reason in refused]

    def submit(self, pod, namespace=NAMESPACE):
        """Create the pod under a new name, and return its path."""
        metadata = pod["metadata"] | {"name": f"task-{secrets.token_hex(4)}", "namespace": namespace}
        pods = f"/api/v1/namespaces/{namespace}/pods"
        self.call("POST", pods, pod | {"metadata": metadata})
        return f"{pods}/{metadata['name']}"

    def wait_until_unschedulable(self, path):
        def is_marked():
            conditions = dig(self.call("GET", path), "status", "conditions") or ()
            return any(condition.get("reason") == "Unschedulable" for condition in conditions)

        self.wait_for("the scheduler to find no node", is_marked)

    def events_of(self, path):
        """Return the message of each of the pod's events, by its reason."""
        pods, _, name = path.rpartition("/")
        events = self.items(f"{pods.removesuffix('pods')}events?fieldSelector=involvedObject.name={name}")
        return {(event["source"].get("component"), event["reason"]): event["message"] for event in events}

    def delete_tasks(self):
        self.call("DELETE", f"{PODS}?gracePeriodSeconds=0")
