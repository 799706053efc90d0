"""The defaults and limits of a foundation on Google Cloud."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from ipaddress import IPv4Network

from flyte_fleet.clouds.foundation import (
    Database,
    FoundationRules,
    FoundationSettings,
    Part,
    SuppliedKey,
    Supply,
    SystemPool,
)
from flyte_fleet.clouds.gcp.database import database_problems
from flyte_fleet.clouds.gcp.members import member_problems
from flyte_fleet.clouds.gcp.network import NODE_PREFIX, SMALLEST_PREFIX, divide
from flyte_fleet.clouds.gcp.system_pool import spread, system_problems
from flyte_fleet.clouds.overrides import KeyProblem
from flyte_fleet.clouds.platform import Advice
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import KeyPath

_CIDR_KEY = ("foundation", "network", "cidr")
_CLUSTER_NAME = r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?"
_LOCATION = r"[a-z]+-[a-z]+[0-9]+(-[a-z])?"
_PRIVATE = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))
_DOCKER_BRIDGE = IPv4Network("172.17.0.0/16")
_MOST_API_RANGES = 100
_OLDEST_MINOR = 30


def region_of(location: str) -> str:
    return "-".join(location.split("-")[:2])


class GcpFoundationRules(FoundationRules):
    # The value of `cluster.kind`. GKE cannot convert a cluster from one kind to the other.
    kind = "gke"
    default_cidr = "10.64.0.0/12"
    default_system: SystemPool | None = SystemPool("e2-standard-4", 2)
    default_database = Database("db-custom-2-7680", 20)
    supplied_keys: tuple[SuppliedKey, ...] = ("node_identity",)
    bucket_scheme = "gs"
    account_key = "gcp:project"
    follows_account = True

    def problems(self, settings: FoundationSettings) -> Iterator[KeyProblem]:
        yield from _cluster_problems(settings)
        if problem := _cidr_problem(settings.cidr):
            yield _CIDR_KEY, problem, f"Write a range such as {self.default_cidr}."
        yield from _api_access_problems(settings.api_access)
        yield from member_problems(settings)
        yield from database_problems(settings.database)
        if settings.system:
            yield from system_problems(settings.system, settings.kubernetes_minor)

    def advise(self, settings: FoundationSettings) -> Iterator[tuple[KeyPath, Advice]]:
        if settings.system is None:
            return
        wanted, room = sum(settings.pool_max.values()) + settings.system.nodes, divide(settings.cidr).most_nodes
        if wanted > room:
            message = (
                f"the network {settings.cidr} has addresses for {room} nodes, and the pools' max and the system "
                f"pool add up to {wanted}"
            )
            # The pods have half of the range.
            prefix = max(NODE_PREFIX - 1 - (wanted - 1).bit_length(), 8)
            fix = f"Lower the pools' max or, before the first `pulumi up`, set foundation.network.cidr to a /{prefix}."
            yield _CIDR_KEY, Advice("network-too-small", message, fix)

    def storage_config(self, settings: FoundationSettings, supply: Supply) -> Json:
        return {"gcs": {"project": supply("project")}}

    def replacing_fields(self, settings: FoundationSettings) -> Mapping[Part, Mapping[str, object]]:
        cluster = {
            "cluster.kind": self.kind,
            "cluster.name": settings.cluster_name,
            "cluster.location": settings.location,
            "foundation.network.cidr": str(settings.cidr),
        }
        # Cloud SQL moves an instance to a new network in place.
        region = {"cluster.location": region_of(settings.location)}
        return {"cluster": cluster, "database": region, "bucket": region}

    def system_zones(self, settings: FoundationSettings) -> tuple[str, ...] | None:
        in_one_zone = [settings.location] if settings.location != region_of(settings.location) else []
        named = sorted(set(settings.zones)) or in_one_zone
        return tuple(spread(settings.system.nodes, named)[0]) if named and settings.system else None

    def refused_edits(self, before: FoundationSettings, after: FoundationSettings) -> Iterator[KeyProblem]:
        old, new = before.database.disk_gb, after.database.disk_gb
        if new < old:
            message = f"disk_gb goes from {old} to {new}, and the database's disk cannot shrink"
            yield ("foundation", "database", "disk_gb"), message, f"Write {old} or more."


def _cluster_problems(settings: FoundationSettings) -> Iterator[KeyProblem]:
    if not re.fullmatch(_CLUSTER_NAME, settings.cluster_name):
        fix = "Use at most 40 lower-case letters, digits and hyphens. Start with a letter, and end with no hyphen."
        yield ("cluster", "name"), f"GKE refuses the cluster name {settings.cluster_name[:80]!r}", fix
    if not re.fullmatch(_LOCATION, settings.location):
        message = f"{settings.location!r} is not a region or a zone of Google Cloud"
        yield ("cluster", "location"), message, "Write it like us-central1 or us-central1-a."
    if settings.kubernetes_minor < _OLDEST_MINOR:
        message = f"GKE no longer creates clusters of Kubernetes 1.{settings.kubernetes_minor}"
        fix = "Write a version that `gcloud container get-server-config` lists for the REGULAR channel."
        yield ("cluster", "version"), message, fix


def _cidr_problem(cidr: IPv4Network) -> str | None:
    if not _is_private(cidr):
        return f"{cidr} is not inside 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16"
    if cidr.overlaps(_DOCKER_BRIDGE):
        return f"{cidr} overlaps {_DOCKER_BRIDGE}, from which Cloud SQL cannot be reached"
    if cidr.prefixlen > SMALLEST_PREFIX:
        return f"{cidr} is too small: nodes, pods, services and the database need at least a /{SMALLEST_PREFIX}"
    return None


def _api_access_problems(ranges: tuple[IPv4Network, ...]) -> Iterator[KeyProblem]:
    at = ("foundation", "api_access")
    if len(ranges) > _MOST_API_RANGES:
        yield at, f"api_access has {len(ranges)} ranges, and GKE's limit is {_MOST_API_RANGES}", "Merge some of them."
    if ranges and all(map(_is_private, ranges)):
        message = "api_access has only private ranges, and Pulumi reaches the cluster at its public address"
        yield at, message, "Add the public address of the machine that runs Pulumi, such as 203.0.113.7/32."


def _is_private(block: IPv4Network) -> bool:
    return any(map(block.subnet_of, _PRIVATE))
