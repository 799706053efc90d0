"""A minimal Kubernetes client for the local API server. It reads no kubeconfig and uses no proxy."""

from __future__ import annotations

import json
import ssl
from http.client import HTTPException, HTTPSConnection
from pathlib import Path

from flyte_fleet.commands.rehearse.errors import RehearsalFailed
from flyte_fleet.commands.rehearse.servers import LOOPBACK, TIMEOUT_SECONDS
from flyte_fleet.documents.document import Json

_CLUSTER_SCOPED = (
    "AdmissionPolicy",
    "AdmissionPolicyBinding",
    "CustomResourceDefinition",
    "Namespace",
    "Node",
    "NodeClaim",
    "NodeClass",
    "NodePool",
)


class Refused(RehearsalFailed):
    """The API server answered with an error."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(f"the API server answered {status}: {reason}")
        self.status = status
        self.reason = reason

    @property
    def blames_object(self) -> bool:
        """Whether the status says that the object is invalid or forbidden, not that the server failed."""
        return self.status in (400, 403, 413, 422)


class Api:
    def __init__(self, port: int, certificate: Path, token: str) -> None:
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trust.load_verify_locations(certificate)
        self._connection = HTTPSConnection(LOOPBACK, port, context=trust, timeout=TIMEOUT_SECONDS)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def create(self, manifest: Json, dry_run: bool = False) -> Json:
        """Create the object, and return it as stored. The server refuses any field that it does not know."""
        path = collection(manifest["apiVersion"], manifest["kind"], manifest["metadata"].get("namespace"))
        return self._json("POST", f"{path}?fieldValidation=Strict{'&dryRun=All' if dry_run else ''}", manifest)

    def get(self, path: str) -> Json:
        return self._json("GET", path)

    def delete(self, path: str) -> None:
        """Delete with no grace period, since there is no kubelet to confirm that a pod has ended."""
        self._request("DELETE", f"{path}?gracePeriodSeconds=0")

    def is_ready(self) -> bool:
        try:
            self._request("GET", "/readyz")
        except RehearsalFailed:
            return False
        return True

    def close(self) -> None:
        self._connection.close()

    def _json(self, method: str, path: str, body: Json | None = None) -> Json:
        answer: Json = json.loads(self._request(method, path, body))
        return answer

    def _request(self, method: str, path: str, body: Json | None = None) -> bytes:
        try:
            return self._exchange(method, path, body)
        except (OSError, HTTPException):
            # The server closes a connection that has been idle.
            self.close()
        try:
            return self._exchange(method, path, body)
        except (OSError, HTTPException) as error:
            self.close()
            raise RehearsalFailed(f"the local API server does not answer: {error}") from None

    def _exchange(self, method: str, path: str, body: Json | None) -> bytes:
        self._connection.request(method, path, None if body is None else json.dumps(body).encode(), self._headers)
        response = self._connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            is_status = response.getheader("Content-Type", "").startswith("application/json")
            raise Refused(response.status, json.loads(answer).get("message", "") if is_status else response.reason)
        return answer


def collection(api_version: str, kind: str, namespace: str | None = None) -> str:
    root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
    scope = "" if kind.endswith(_CLUSTER_SCOPED) else f"/namespaces/{namespace or 'default'}"
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}es" if kind.endswith("s") else f"{kind}s"
    return f"{root}{scope}/{plural.lower()}"


def path_of(stored: Json) -> str:
    metadata = stored["metadata"]
    return f"{collection(stored['apiVersion'], stored['kind'], metadata.get('namespace'))}/{metadata['name']}"
