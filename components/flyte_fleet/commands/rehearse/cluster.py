"""Loads nodes and manifests into the local control plane, and asks it where pods can run."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from http import HTTPStatus

from flyte_fleet.admission.refusals.policy import BINDING, POLICY
from flyte_fleet.clouds.karpenter import is_karpenters
from flyte_fleet.commands.rehearse.api import Refused, collection, path_of
from flyte_fleet.commands.rehearse.control_plane import ControlPlane
from flyte_fleet.commands.rehearse.extender import ASK_ONLY
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.kube.nodes import Node

# This label marks the objects of one `load`, to tell when the servers' caches have caught up with them.
_LOAD = "flyte-fleet/rehearsal"
_PODS_NAMESPACE = "rehearsal"
_NEW_PODS = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}


@dataclass(frozen=True)
class Answer:
    # Why the API server refused the pod. If it did, the rest is empty.
    denied: str | None = None
    # The pod's spec after admission.
    admitted: Json | None = None
    # The nodes that passed the scheduler's filters.
    nodes: frozenset[str] = frozenset()
    # The scheduler's message about the nodes that did not.
    message: str = ""


class Cluster:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self._api = plane.api
        self._made: list[str] = []
        self._namespaces = {"default", "kube-system", "kube-public", "kube-node-lease"}

    def load(self, nodes: Sequence[Node], manifests: Iterable[Json]) -> list[tuple[Json, str]]:
        """Replace the cluster's contents, and return each object that the API server refused, with the reason."""
        self._make_namespace(_PODS_NAMESPACE)
        self._delete_pods()
        while self._made:
            self._api.delete(self._made.pop())
        mark = secrets.token_hex(8)
        registered = [node.manifest() for node in nodes]
        for manifest in registered:
            manifest["metadata"]["labels"][_LOAD] = mark
        refused = [(manifest, reason) for manifest in [*registered, *manifests] if (reason := self._make(manifest))]
        self._wait_for_policies(mark)
        self._wait_for_nodes(mark, len(nodes) - sum(manifest["kind"] == "Node" for manifest, _ in refused))
        return refused

    def admit(self, pod: Json) -> Json:
        """Return the pod's spec after admission, from a dry run. Raises Refused."""
        spec: Json = self._api.create(_submitted(pod), dry_run=True)["spec"]
        return spec

    def ask(self, pods: Iterable[Json]) -> list[Answer]:
        """Return where each pod could run on an empty cluster. No pod is bound."""
        created = [self._create_or_reason(_submitted(pod, {ASK_ONLY: "true"})) for pod in pods]
        answers = [Answer(denied=pod) if isinstance(pod, str) else self._answer(pod) for pod in created]
        self._delete_pods()
        return answers

    def run(self, pod: Json) -> str | None:
        """Schedule the pod, and return its node. It stays there until the next `load` or `ask`."""
        decided = self._decided(self._api.create(_submitted(pod)))
        node: str | None = decided["spec"].get("nodeName")
        return node

    def _create_or_reason(self, pod: Json) -> Json | str:
        try:
            return self._api.create(pod)
        except Refused as refusal:
            if not refusal.blames_object:
                raise
            return refusal.reason

    def _answer(self, pod: Json) -> Answer:
        message = _scheduled(self._decided(pod)).get("message", "")
        nodes = self.plane.extender.feasible.pop(pod["metadata"]["uid"], frozenset())
        return Answer(None, pod["spec"], nodes, message)

    def _decided(self, pod: Json) -> Json:
        def attempt() -> Json | None:
            stored = self._api.get(path_of(pod))
            condition = _scheduled(stored)
            return stored if stored["spec"].get("nodeName") or condition.get("reason") == "Unschedulable" else None

        return self.plane.servers.wait_for("the scheduler", attempt)

    def _delete_pods(self) -> None:
        self._api.delete(collection("v1", "Pod", _PODS_NAMESPACE))

    def _make(self, manifest: Json) -> str | None:
        if manifest["kind"].startswith("MutatingAdmissionPolicy"):
            manifest = {**manifest, "apiVersion": self.plane.policy_api_version}
        if namespace := manifest["metadata"].get("namespace"):
            self._make_namespace(namespace)
        if is_karpenters(manifest) and not self._serves(manifest):
            # No Karpenter runs here, and the scheduler does not read its objects. The nodes stand for them.
            return None
        stored = self._create_or_reason(manifest)
        if isinstance(stored, str):
            return stored
        self._made.append(path_of(stored))
        return None

    def _serves(self, manifest: Json) -> bool:
        """Return whether the API server has the CRD of the object's kind."""
        try:
            self._api.get(collection(manifest["apiVersion"], manifest["kind"]))
        except Refused as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise
            return False
        return True

    def _make_namespace(self, name: str) -> None:
        if name not in self._namespaces:
            self._api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
            self._namespaces.add(name)

    def _wait_for_policies(self, mark: str) -> None:
        """Wait until the admission policies are active, by creating one more of each kind and waiting for those.

        Policies become active in the order of their creation. Waiting for the fleet's own policy would hang if it
        were broken, which is what a rehearsal has to find out.
        """
        parts = [*_canary(self.plane.policy_api_version, mark), *_refusing_canary(mark)]
        canary = [path_of(self._api.create(part)) for part in parts]
        pod = _submitted(_idle_pod({}))
        pod["metadata"]["labels"] = {_LOAD: mark}

        def is_in_force() -> bool | None:
            try:
                self._api.create(pod, dry_run=True)
            except Refused as refusal:
                # Until it has read its own schemas, the server refuses the pod for another reason.
                return refusal.reason.endswith(f"hostname {mark}") or None
            return None

        self.plane.servers.wait_for("admission policies to come into force", is_in_force)
        for path in canary:
            self._api.delete(path)

    def _wait_for_nodes(self, mark: str, count: int) -> None:
        pod = _idle_pod({"nodeSelector": {_LOAD: mark}, "tolerations": [{"operator": "Exists"}]})
        self.plane.servers.wait_for(
            "the scheduler to see every node", lambda: len(self.ask([pod])[0].nodes) == count or None
        )


def _submitted(pod: Json, annotations: dict[str, str] | None = None) -> Json:
    """Return the pod with a unique name, assigned to the default scheduler."""
    metadata = pod.get("metadata") or {}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"task-{secrets.token_hex(8)}",
            "namespace": _PODS_NAMESPACE,
            "labels": metadata.get("labels") or {},
            "annotations": {**(metadata.get("annotations") or {}), **(annotations or {})},
        },
        "spec": {**pod["spec"], "schedulerName": "default-scheduler"},
    }


def _scheduled(pod: Json) -> Json:
    conditions = dig(pod, "status", "conditions") or ()
    return next((condition for condition in conditions if condition["type"] == "PodScheduled"), {})


def _idle_pod(spec: Json) -> Json:
    return {"spec": {"containers": [{"name": "idle", "image": "idle"}], **spec}}


def _canary(api_version: str, mark: str) -> list[Json]:
    """Return a policy and its binding that set the hostname of any pod with this label."""
    named = {"apiVersion": api_version, "metadata": {"name": f"canary-{mark}"}}
    patch = f'[JSONPatch{{op: "add", path: "/spec/hostname", value: "{mark}"}}]'
    policy = {
        "matchConstraints": {"resourceRules": [_NEW_PODS], "objectSelector": {"matchLabels": {_LOAD: mark}}},
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    }
    return [
        {**named, "kind": "MutatingAdmissionPolicy", "spec": policy},
        {**named, "kind": "MutatingAdmissionPolicyBinding", "spec": {"policyName": f"canary-{mark}"}},
    ]


def _refusing_canary(mark: str) -> list[Json]:
    """Return a policy and its binding that refuse a pod to which the other canary has given its hostname."""
    named = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": f"canary-{mark}"}}
    policy = {
        "matchConstraints": {"resourceRules": [_NEW_PODS], "objectSelector": {"matchLabels": {_LOAD: mark}}},
        "validations": [{"expression": "!has(object.spec.hostname)", "message": f"hostname {mark}"}],
    }
    binding = {"policyName": f"canary-{mark}", "validationActions": ["Deny"]}
    return [{**named, "kind": POLICY, "spec": policy}, {**named, "kind": BINDING, "spec": binding}]
