"""The Google Cloud project of a foundation: its APIs, and the names and options of what is created in it."""

from __future__ import annotations

import hashlib
import re
from typing import Any

import pulumi
from pulumi_gcp import projects

from flyte_fleet.clouds.foundation import FoundationSettings
from flyte_fleet.clouds.gcp.foundation import region_of

# The provider enables the others through Resource Manager, which is off in a new project.
_FIRST_API = "cloudresourcemanager"
_APIS = ("compute", "container", "iam", "iamcredentials", "servicenetworking", "sqladmin", "storage")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def or_else(value: pulumi.Output[Any], fallback: pulumi.Input[str]) -> pulumi.Output[str]:
    """Return the output, or `fallback` if the provider leaves it empty."""
    return value.apply(lambda known: known or fallback)


class Project:
    """Enables the APIs. Every resource that takes its options from here waits for them."""

    def __init__(self, name: str, settings: FoundationSettings, parent: pulumi.Resource) -> None:
        self.settings = settings
        self.region = region_of(settings.location)
        self.labels = {"flyte-fleet-cluster": settings.cluster_name}
        # No other cluster in the project has this name and location.
        self.cluster_path = f"locations/{settings.location}/clusters/{settings.cluster_name}"
        # Pulumi makes a resource's name in the cloud from its own, so that has to be one that Google accepts.
        self.prefix = name if re.fullmatch(r"(?!.*goog)[a-z][-a-z0-9]{0,29}", name) else f"flyte-{digest(name)}"
        self._parent = parent
        first = self._enable(_FIRST_API)
        self._apis = [first, *(self._enable(api, first) for api in _APIS)]
        # Reading it from a resource needs no look-up, and follows a provider that the caller passes.
        self.id = or_else(first.project, pulumi.Config("gcp").get("project") or "")

    def title(self, part: str) -> str:
        return f"{self.prefix}-{part}"

    def options(self, *after: pulumi.Resource, **more: Any) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=self._parent, depends_on=[*self._apis, *after], **more)

    def grant(self, part: str, role: str, member: pulumi.Input[str], **more: Any) -> projects.IAMMember:
        """Give the member a role on the whole project, and leave the role's other members alone."""
        return projects.IAMMember(
            self.title(part), project=self.id, role=role, member=member, opts=self.options(), **more
        )

    def allow_image_streaming(self, nodes: pulumi.Input[str]) -> list[pulumi.Resource]:
        """Enable the API that image streaming reads from, and let the nodes' service account use it."""
        api = self._enable("containerfilesystem", self._apis[0])
        return [api, self.grant("nodes-stream", "roles/serviceusage.serviceUsageConsumer", nodes)]

    def _enable(self, api: str, *after: pulumi.Resource) -> projects.Service:
        # Other things in the project may use the API too, so it stays on.
        return projects.Service(
            self.title(f"api-{api}"),
            service=f"{api}.googleapis.com",
            disable_on_destroy=False,
            opts=pulumi.ResourceOptions(parent=self._parent, depends_on=list(after)),
        )
