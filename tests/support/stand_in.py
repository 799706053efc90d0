"""A Pulumi provider for any of the clouds or for Kubernetes, on loopback, over a FakeCloud.

It shows wiring, unknowns, secrets, order and diffs. What a cloud accepts is checked against its API model instead.
"""

import functools
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.proto import plugin_pb2, provider_pb2, provider_pb2_grpc

from tests.support import cloud_rules as rules
from tests.support.fake_cloud import EKS_POOL, POOL_TYPES, RELEASE, FakeCloud, object_key

SIGNATURE = "4dabf18193072939515e22adb298388d"
Changes = provider_pb2.DiffResponse


def revealed(data):
    """Without secrets' wrappers, and with whole numbers as such."""
    if isinstance(data, dict):
        return revealed(data["value"]) if SIGNATURE in data else {key: revealed(item) for key, item in data.items()}
    if isinstance(data, list):
        return [revealed(item) for item in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data


def _plain(struct):
    return revealed(MessageToDict(struct))


def _type(request):
    return request.urn.split("::")[2].rpartition("$")[2]


def _refusing(method):
    @functools.wraps(method)
    def call(self, request, context):
        try:
            return method(self, request)
        except rules.Refused as refusal:
            return context.abort(grpc.StatusCode.UNKNOWN, str(refusal))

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
        """As pulumi-kubernetes: another way in counts as another cluster, unless an identifier says otherwise."""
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
        return Changes(
            changes=Changes.DIFF_SOME if changed else Changes.DIFF_NONE,
            diffs=changed,
            replaces=replaces,
            # The clouds' providers ask for this whenever the program chose the name.
            deleteBeforeReplace=bool(replaces) and (type_ in POOL_TYPES or replaces == ["spec"]),
        )

    def _key(self, type_, id_):
        return object_key(type_, self._place(type_, id_))

    def _place(self, type_, id_):
        cluster = self.config.get("clusterIdentifier", "ml").rpartition("/")[2]
        return f"{cluster}|{id_}" if type_.startswith("kubernetes:") else id_

    def _note(self, action, request, id_):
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
        record = {"type": type_.removesuffix("Patch"), "id": self._place(type_, id_), "inputs": inputs}
        record |= {"computed": computed, "nodes": rules.node_count(type_, inputs)}
        namespace = inputs.get("namespace") if type_ == RELEASE else rules.at(inputs, "metadata.namespace")
        upserts = type_.endswith("Patch") or (type_ != RELEASE and self.config.get("upsertExistingObjects") == "true")
        self._note("create", request, id_)
        with self.cloud.open() as data:
            if (
                namespace not in (None, "kube-system")
                and self._key("kubernetes::Namespace", namespace) not in (data["objects"])
            ):
                raise rules.Refused(f'namespaces "{namespace}" not found')
            if self._key(type_, id_) in data["objects"] and not upserts:
                raise rules.Refused(
                    "cannot re-use a name that is still in use" if type_ == RELEASE else f"{id_} already exists"
                )
            data["objects"].setdefault(self._key(type_, id_), record)
        return provider_pb2.CreateResponse(id=id_, properties=MessageToDict(request.properties) | computed)

    def Read(self, request, context):
        type_ = _type(request)
        with self.cloud.open() as data:
            found = data["objects"].get(self._key(type_, request.id))
        if found is None:
            return provider_pb2.ReadResponse()
        # An import has no state, and gets what is there: for a release, with its passwords in plain text.
        state = MessageToDict(request.properties) or found["inputs"] | found["computed"]
        inputs = MessageToDict(request.inputs) or found["inputs"]
        state, inputs = (rules.with_live_count(type_, each, found.get("nodes")) for each in (state, inputs))
        return provider_pb2.ReadResponse(id=request.id, properties=state, inputs=inputs)

    @_refusing
    def Update(self, request):
        type_, inputs = _type(request), _plain(request.news)
        self._note("update", request, request.id)
        with self.cloud.open() as data:
            found = data["objects"][self._key(type_, request.id)]
            # The AWS provider sends the count only with an edit of the sizes.
            if type_ != EKS_POOL or inputs["scalingConfig"] != _plain(request.olds)["scalingConfig"]:
                found["nodes"] = rules.node_count(type_, inputs, found)
            found["inputs"] = inputs
        return provider_pb2.UpdateResponse(properties=MessageToDict(request.news) | found["computed"])

    @_refusing
    def Delete(self, request):
        self._note("delete", request, request.id)
        if not _type(request).endswith("Patch"):
            with self.cloud.open() as data:
                data["objects"].pop(self._key(_type(request), request.id), None)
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
