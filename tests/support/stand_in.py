"""A stand-in Pulumi provider for every cloud and for Kubernetes. It listens on loopback and edits a FakeCloud.

It tests dependencies, unknown values, secrets, order and diffs. Other tests check arguments against the clouds' APIs.
"""

import functools
import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.any_pb2 import Any
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from google.rpc.status_pb2 import Status
from pulumi.runtime.proto import plugin_pb2, provider_pb2, provider_pb2_grpc

from tests.support import cloud_rules as rules
from tests.support.fake_cloud import (
    AKS_POOL,
    CLUSTER_TYPES,
    EKS_POOL,
    KARPENTER_TYPES,
    POOL_TYPES,
    RELEASE,
    FakeCloud,
    object_key,
)

SIGNATURE = "4dabf18193072939515e22adb298388d"
Changes = provider_pb2.DiffResponse


def revealed(data):
    """Return the data with secrets unwrapped, and whole floats as integers."""
    if isinstance(data, dict):
        return revealed(data["value"]) if SIGNATURE in data else {key: revealed(item) for key, item in data.items()}
    if isinstance(data, list):
        return [revealed(item) for item in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data


def _plain(struct):
    return revealed(MessageToDict(struct))


def _type(request):
    return request.urn.split("::")[2].rpartition("$")[2]


class InitFailed(Exception):
    """The resource exists and has an id, but did not become ready. Pulumi puts it in the state."""

    def __init__(self, id_, properties):
        self.reason = f"injected failure: {id_} did not become ready"
        detail = Any()
        detail.Pack(provider_pb2.ErrorResourceInitFailed(id=id_, properties=properties, reasons=[self.reason]))
        self.status = Status(code=grpc.StatusCode.UNKNOWN.value[0], message=self.reason, details=[detail])


def _is_default_namespace(type_, id_):
    return type_.endswith(":NamespacePatch") and id_ == "default"


def _address(cluster):
    return "//" + (cluster["computed"].get("endpoint") or cluster["computed"].get("fqdn") or "").removeprefix(
        "https://"
    )


def _delete_cluster(data, cluster):
    """A cluster's Kubernetes objects go with it, and its address stops answering."""
    data.setdefault("deleted_clusters", []).append(_address(cluster))
    inputs = cluster["inputs"]
    place = f" {inputs.get('name') or inputs.get('resourceName')}|"
    for table in (data["objects"], data.get("patches", {})):
        for key in [key for key in table if place in key]:
            del table[key]


def _refusing(method):
    @functools.wraps(method)
    def call(self, request, context):
        try:
            return method(self, request)
        except rules.Refused as refusal:
            return context.abort(grpc.StatusCode.UNKNOWN, str(refusal))
        except InitFailed as failure:
            context.set_trailing_metadata([("grpc-status-details-bin", failure.status.SerializeToString())])
            return context.abort(grpc.StatusCode.UNKNOWN, failure.reason)

    return call


class StandIn(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, cloud):
        self.cloud = cloud
        self.config = {}

    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo()

    def Cancel(self, request, context):
        return Empty()

    def CheckConfig(self, request, context):
        return provider_pb2.CheckResponse(inputs=request.news)

    Check = CheckConfig

    def DiffConfig(self, request, context):
        """Act as pulumi-kubernetes does: without an identifier, a new kubeconfig or context means a new cluster."""
        old, new = _plain(request.olds), _plain(request.news)
        changed = [key for key in old | new if old.get(key) != new.get(key)]
        is_identified = "clusterIdentifier" in old and "clusterIdentifier" in new
        replacing = ("clusterIdentifier",) if is_identified else ("kubeconfig", "context")
        replaces = [key for key in changed if key in replacing]
        return Changes(changes=Changes.DIFF_SOME if changed else Changes.DIFF_NONE, diffs=changed, replaces=replaces)

    def Configure(self, request, context):
        self.config = _plain(request.args)
        return provider_pb2.ConfigureResponse(acceptSecrets=True)

    @_refusing
    def Invoke(self, request):
        return provider_pb2.InvokeResponse(
            **{"return": rules.answer(request.tok, _plain(request.args), self.cloud.objects())}
        )

    def Diff(self, request, context):
        type_, old, new = _type(request), _plain(request.old_inputs), _plain(request.news)
        if type_.startswith("aws:"):
            old, new = ({"region": rules.REGION} | inputs for inputs in (old, new))
        changed = [key for key in old | new if old.get(key) != new.get(key)]
        fields = rules.REPLACING.get(type_, rules.KUBERNETES_REPLACING)
        replaces = sorted({path.split(".")[0] for path in fields if rules.at(old, path) != rules.at(new, path)})
        is_deleted_first = rules.foundation_rules(type_).deletes_first(type_, new)
        return Changes(
            changes=Changes.DIFF_SOME if changed else Changes.DIFF_NONE,
            diffs=changed,
            replaces=replaces,
            # The clouds' providers ask for this whenever the program chose the name.
            deleteBeforeReplace=bool(replaces) and (type_ in POOL_TYPES or replaces == ["spec"] or is_deleted_first),
        )

    def _key(self, type_, id_):
        return object_key(type_, self._place(type_, id_))

    def _place(self, type_, id_):
        cluster = self.config.get("clusterIdentifier", "ml").rpartition("/")[2]
        return f"{cluster}|{id_}" if type_.startswith("kubernetes:") else id_

    def _reach(self, type_):
        """Raise Refused if this provider's kubeconfig context is gone, or its cluster does not answer."""
        with self.cloud.open() as data:
            contexts, caller = data.get("contexts"), data.get("caller")
            # A cluster's arguments list the address ranges that may reach it.
            is_shut_out = caller and not any(caller in json.dumps(each["inputs"]) for each in data["objects"].values())
            is_gone = any(address in self.config.get("kubeconfig", "") for address in data.get("deleted_clusters", ()))
        if type_.startswith("kubernetes:") and (is_shut_out or is_gone):
            raise rules.Refused("failed to read resource state due to unreachable cluster")
        if type_.startswith("kubernetes:") and contexts is not None and self.config.get("context") not in contexts:
            raise rules.Refused("failed to read resource state due to unreachable cluster")

    def _patch_default_namespace(self, request, state, annotations):
        """Apply a patch as the API server would, and return the live object. Each patch has its own field manager."""
        manager = state.get("__fieldManager") or uuid.uuid4().hex
        with self.cloud.open() as data:
            patches = data.setdefault("patches", {}).setdefault(self._key(_type(request), "default"), {})
            others = {key: value for name, each in patches.items() if name != manager for key, value in each.items()}
            if any(others.get(key, value) != value for key, value in (annotations or {}).items()):
                raise rules.Refused("server-side apply field conflict detected")
            if annotations is not None:
                patches[manager] = annotations
            metadata = {"name": "default", "annotations": others | patches.get(manager, {})}
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata, "__fieldManager": manager}

    def _settle(self, request, id_, properties):
        """Return the outputs of a change that the cloud has accepted, or raise InitFailed."""
        type_ = _type(request)
        with self.cloud.open() as data:
            found = data["objects"][self._key(type_, id_)]
            due = [each for each in data["failures"] if each[0] == "late" and request.urn.endswith(each[1])]
            fails = bool(due) and type_ in (*POOL_TYPES, *KARPENTER_TYPES, RELEASE)
            if fails:
                data["failures"].remove(due[0])
                found["health"] = "failed"
            elif type_ in (AKS_POOL, *KARPENTER_TYPES, RELEASE):
                # These apply the whole resource anew. No edit fixes a pool that GKE or EKS failed to create.
                found.pop("health", None)
            if type_ == RELEASE:
                found["revision"] = found.get("revision", 0) + 1
        outputs = properties | found["computed"] | rules.status(found)
        is_awaited = "pulumi.com/waitFor" in str(properties.get("metadata")) or type_ not in KARPENTER_TYPES
        if fails and is_awaited:
            # The AWS provider fails before it has read the group back.
            raise InitFailed(id_, properties if type_ == EKS_POOL else outputs)
        return outputs

    def _note(self, action, request, id_):
        self._reach(_type(request))
        with self.cloud.open() as data:
            due = [each for each in data["failures"] if each[0] == action and request.urn.endswith(each[1])]
            if due:
                data["failures"].remove(due[0])
            else:
                data["calls"].append([action, _type(request), id_])
        if due:
            raise rules.Refused(f"injected failure: {action} {id_}")

    @_refusing
    def Create(self, request):
        type_, inputs, serial = _type(request), _plain(request.properties), uuid.uuid4().hex[:17]
        id_, computed = rules.identify(type_, inputs, serial), rules.computed(type_, inputs, serial)
        with self.cloud.open() as data:
            computed |= data.get("outputs", {}).get(type_, {})
        record = {"type": type_.removesuffix("Patch"), "id": self._place(type_, id_), "inputs": inputs}
        record |= {"computed": computed, "nodes": rules.node_count(type_, inputs)}
        namespace = inputs.get("namespace") if type_ == RELEASE else rules.at(inputs, "metadata.namespace")
        upserts = type_.endswith("Patch") or (type_ != RELEASE and self.config.get("upsertExistingObjects") == "true")
        rules.foundation_rules(type_).check_create(type_, inputs, self.cloud.objects())
        self._note("create", request, id_)
        if _is_default_namespace(type_, id_):
            live = self._patch_default_namespace(request, {}, inputs["metadata"].get("annotations", {}))
            return provider_pb2.CreateResponse(id=id_, properties=live)
        with self.cloud.open() as data:
            if (
                namespace not in (None, "default", "kube-system")
                and self._key("kubernetes::Namespace", namespace) not in (data["objects"])
            ):
                raise rules.Refused(f'namespaces "{namespace}" not found')
            if self._key(type_, id_) in data["objects"] and not upserts:
                raise rules.Refused(
                    "cannot re-use a name that is still in use" if type_ == RELEASE else f"{id_} already exists"
                )
            found = data["objects"].setdefault(self._key(type_, id_), record)
            if type_ in CLUSTER_TYPES:
                data["deleted_clusters"] = [
                    each for each in data.get("deleted_clusters", ()) if each != _address(found)
                ]
            if annotations := rules.at(inputs, "metadata.annotations"):
                found["inputs"]["metadata"].setdefault("annotations", {}).update(annotations)
        outputs = self._settle(request, id_, MessageToDict(request.properties))
        return provider_pb2.CreateResponse(id=id_, properties=outputs)

    @_refusing
    def Read(self, request):
        type_ = _type(request)
        self._reach(type_)
        if _is_default_namespace(type_, request.id):
            live = self._patch_default_namespace(request, _plain(request.properties), None)
            return provider_pb2.ReadResponse(id=request.id, properties=live, inputs=request.inputs)
        with self.cloud.open() as data:
            found = data["objects"].get(self._key(type_, request.id))
        if found is None:
            return provider_pb2.ReadResponse()
        # An import has no state, and gets what is there: for a release, with its passwords in plain text.
        state = (MessageToDict(request.properties) or found["inputs"]) | found["computed"] | rules.status(found)
        inputs = MessageToDict(request.inputs) or found["inputs"]
        state, inputs = (rules.with_live_count(type_, each, found.get("nodes")) for each in (state, inputs))
        return provider_pb2.ReadResponse(id=request.id, properties=state, inputs=inputs)

    @_refusing
    def Update(self, request):
        type_, inputs = _type(request), _plain(request.news)
        self._note("update", request, request.id)
        if _is_default_namespace(type_, request.id):
            annotations = inputs["metadata"].get("annotations", {})
            live = self._patch_default_namespace(request, _plain(request.olds), annotations)
            return provider_pb2.UpdateResponse(properties=live)
        with self.cloud.open() as data:
            found = data["objects"][self._key(type_, request.id)]
            rules.foundation_rules(type_).check_update(found, inputs, list(data["objects"].values()))
            # The AWS provider sends the count only with an edit of the sizes.
            if type_ != EKS_POOL or inputs["scalingConfig"] != _plain(request.olds)["scalingConfig"]:
                found["nodes"] = rules.node_count(type_, inputs, found)
            found["inputs"] = inputs
        return provider_pb2.UpdateResponse(properties=self._settle(request, request.id, MessageToDict(request.news)))

    @_refusing
    def Delete(self, request):
        self._note("delete", request, request.id)
        if _is_default_namespace(_type(request), request.id):
            self._patch_default_namespace(request, _plain(request.properties), {})
        elif not _type(request).endswith("Patch"):
            with self.cloud.open() as data:
                key, objects = self._key(_type(request), request.id), data["objects"]
                if is_busy := objects.get(key, {}).get("tasks"):
                    objects[key]["is_deleted"] = True
                elif key in objects:
                    left = rules.foundation_rules(_type(request)).delete(objects[key], list(objects.values()))
                    if _type(request) in CLUSTER_TYPES:
                        _delete_cluster(data, objects[key])
                    del objects[key]
                    objects |= {object_key(each["type"], each["id"]): each for each in left}
            if is_busy:
                raise rules.Refused("timed out waiting for the condition")
        return Empty()


def serve():
    server = grpc.server(ThreadPoolExecutor(4))
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(StandIn(FakeCloud(os.environ["FAKE_CLOUD"])), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    engine = os.getppid()
    while server.wait_for_termination(1) and os.getppid() == engine:
        pass


if __name__ == "__main__":
    serve()
