"""A real control plane with its controller manager, on which service accounts and RBAC count."""

import json
import ssl
import threading
from contextlib import suppress
from http.client import HTTPSConnection

from flyte_fleet.commands.rehearse.api import Refused
from flyte_fleet.commands.rehearse.control_plane import ControlPlane
from flyte_fleet.commands.rehearse.servers import LOOPBACK
from tests.support.control_plane import control_plane_programs

POLICIES = "/apis/admissionregistration.k8s.io"


class Cluster(ControlPlane):
    # No node controller runs, so nothing would lift a new node's `not-ready` taint.
    admission_left_out = ("TaintNodesByCondition",)

    def __init__(self, cleanup):
        programs = control_plane_programs()
        super().__init__(programs, cleanup)
        self._trust = ssl.create_default_context(cafile=self.certificate)
        flags = {
            "kubeconfig": self.kubeconfig,
            "root-ca-file": self.certificate,
            "leader-elect": "false",
            "secure-port": 0,
            # The stand-in kubelet sends no heartbeats.
            "controllers": "*,-nodelifecycle",
        }
        self.servers.start(programs["kube-apiserver"].with_name("kube-controller-manager"), flags)
        self.wait_for("the controller manager", lambda: self.find("/api/v1/namespaces/default/serviceaccounts/default"))

    def wait_for(self, what, attempt):
        return self.servers.wait_for(what, lambda: attempt() or None)

    def keep_doing(self, step, cleanup):
        """Call `step` again and again in a thread, as a controller would, until `cleanup` closes."""
        closing = threading.Event()

        def repeat():
            while not closing.wait(0.25):
                # An object may change or go between two requests.
                with suppress(Refused):
                    step()

        (thread := threading.Thread(target=repeat, daemon=True)).start()
        cleanup.callback(thread.join)
        cleanup.callback(closing.set)

    def call(self, method, path, body=None, token=None, patch="merge-patch+json"):
        """Send one request, from any thread, as the cluster's admin or with `token`. Raises Refused."""
        kind = patch if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {token or self.token}", "Content-Type": f"application/{kind}"}
        connection = HTTPSConnection(LOOPBACK, self.port, context=self._trust, timeout=120)
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            answer = json.loads(response.read())
        finally:
            connection.close()
        if response.status >= 300:
            raise Refused(response.status, answer.get("message", ""))
        return answer

    def find(self, path):
        try:
            return self.call("GET", path)
        except Refused as refusal:
            if refusal.status != 404:
                raise
        return None

    def items(self, path):
        return self.call("GET", path)["items"]

    def path_of(self, manifest):
        """Return the object's path. The API server is asked for its plural and scope, which a CRD may choose."""
        version, metadata = manifest["apiVersion"], manifest["metadata"]
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"

        def served():
            resources = (self.find(root) or {}).get("resources", ())
            return next((one for one in resources if one["kind"] == manifest["kind"] and "/" not in one["name"]), None)

        resource = self.wait_for(f"the kind {manifest['kind']}", served)
        scope = f"/namespaces/{metadata['namespace']}" if resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}/{metadata['name']}"

    def apply(self, manifest):
        """Create or update the object by server-side apply, as Pulumi does."""
        path = f"{self.path_of(manifest)}?fieldManager=test&force=true&fieldValidation=Strict"
        return self.call("PATCH", path, manifest, patch="apply-patch+yaml")

    def token_of(self, namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def may(self, token, verb, group, resource, namespace):
        """Return whether RBAC lets the token's account do this."""
        asked = {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return self.call("POST", path, {"spec": {"resourceAttributes": asked}}, token)["status"]["allowed"]
