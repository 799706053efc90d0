"""Kubeconfigs that log in through a cloud's command-line tool."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from flyte_fleet.documents.document import Json


def exec_kubeconfig(server: str, authority: str | None, command: Sequence[str], **more: Any) -> str:
    """Return a kubeconfig that runs `command` for a token. It holds no credential, so it never expires."""
    cluster: Json = {"server": server} | ({"certificate-authority-data": authority} if authority else {})
    login = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": command[0], "args": command[1:], **more}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "fleet", "cluster": cluster}],
            "users": [{"name": "fleet", "user": {"exec": login}}],
            "contexts": [{"name": "fleet", "context": {"cluster": "fleet", "user": "fleet"}}],
            "current-context": "fleet",
        }
    )
