"""A mutating webhook on loopback that places pods as the Spark operator's does."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from flyte_fleet.commands.rehearse.api import Refused
from flyte_fleet.commands.rehearse.servers import LOOPBACK
from flyte_fleet.flyte.jobs import SPARK_LABEL
from tests.support.jobs import after_spark_webhook

# The operator reads the pod's SparkApplication. Here the pod carries that object's part in an annotation.
_APPLICATION = "example.com/spark-application"
_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


def spark_pod(spec, placement):
    """Return a pod as Spark submits it, to which the webhook will add the selector, tolerations and affinity."""
    placement = {key: placement[key] for key in ("nodeSelector", "tolerations", "affinity") if key in placement}
    metadata = {"labels": {SPARK_LABEL: "true"}, "annotations": {_APPLICATION: json.dumps(placement)}}
    return {"metadata": metadata, "spec": spec}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        pod = request["object"]
        application = pod["metadata"].get("annotations", {}).get(_APPLICATION, "{}")
        spec = after_spark_webhook(pod["spec"], json.loads(application))
        patch = base64.b64encode(json.dumps([{"op": "replace", "path": "/spec", "value": spec}]).encode()).decode()
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        body = json.dumps(review | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def spark_webhook(cluster):
    """Serve the webhook and register it, with the operator's own selector and reinvocation policy."""
    cluster.load([], [])
    # The certificate that this test's API server made for itself is valid for loopback.
    certificate = cluster.plane.servers.folder / "apiserver.crt"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    with ThreadingHTTPServer((LOOPBACK, 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client = {
            "url": f"https://{LOOPBACK}:{server.server_port}/",
            "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
        }
        webhook = {
            "name": "spark.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "reinvocationPolicy": "Never",
            "clientConfig": client,
            "objectSelector": {"matchLabels": {SPARK_LABEL: "true"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        }
        named = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "spark"}}
        manifest = named | {"kind": "MutatingWebhookConfiguration", "webhooks": [webhook]}
        cluster.plane.api._json("POST", _CONFIGURATIONS, manifest)
        try:
            _wait_until_called(cluster, True)
            yield
        finally:
            cluster.plane.api.delete(f"{_CONFIGURATIONS}/spark")
            _wait_until_called(cluster, False)
            server.shutdown()


def _wait_until_called(cluster, expected):
    pod = spark_pod({"containers": [{"name": "spark", "image": "spark"}]}, {"nodeSelector": {"seen": "yes"}})

    def is_so():
        try:
            return ("nodeSelector" in cluster.admit(pod)) == expected or None
        except Refused:
            return None

    cluster.plane.servers.wait_for("the webhook's registration", is_so)
