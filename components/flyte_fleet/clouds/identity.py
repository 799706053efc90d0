"""How a cloud gives a pod an identity, and what its object store is called in Flyte's chart."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class WorkloadIdentity:
    # The annotation of a Kubernetes service account that names the identity.
    annotation: str
    # What the cloud calls such an identity, a regular expression for it, and an example for messages.
    noun: str
    pattern: str
    example: str
    # The value of `configuration.storage.provider` for the cloud's own object store.
    storage_provider: str
    # The cloud gives the identity only to pods with these labels.
    pod_labels: Mapping[str, str] = field(default_factory=dict)
    # Values of `node_identity` that the cloud accepts although they do not match the pattern.
    node_aliases: tuple[str, ...] = ()

    def is_well_formed(self, identity: str) -> bool:
        return re.fullmatch(self.pattern, identity, re.ASCII) is not None
