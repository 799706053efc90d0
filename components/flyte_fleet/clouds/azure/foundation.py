"""The defaults and limits of a foundation on Azure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from math import ceil

from flyte_fleet.clouds.azure.catalogue import AzureCatalogue
from flyte_fleet.clouds.azure.identity import IDENTITY
from flyte_fleet.clouds.azure.network import LONGEST_PREFIX, PRIVATE_RANGES, RESERVED_RANGES, divide, usable_addresses
from flyte_fleet.clouds.azure.postgres import database_problems
from flyte_fleet.clouds.azure.regions import region_problem, zones_of
from flyte_fleet.clouds.foundation import (
    Database,
    FlyteAccounts,
    FoundationRules,
    FoundationSettings,
    Part,
    Supply,
    SystemPool,
)
from flyte_fleet.clouds.overrides import KeyProblem
from flyte_fleet.clouds.platform import Advice
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import KeyPath, listed

# AKS creates an older version only with long-term support, which needs its Premium tier.
_OLDEST_MINOR = 34
_MOST_CREDENTIALS = 20
_MOST_API_RANGES = 2_000
# A cluster takes 100 pools. The foundation has two, and a third while it replaces the system pool.
_MOST_FLEET_POOLS = 97
_SYSTEM_NODES = (2, 1_000)
_SYSTEM_VCPUS = 4
# AKS asks for 4 GiB, which would leave too little for Flyte's server.
_SYSTEM_MEMORY_GIB = 8
# An upgrade adds this share of a pool's nodes before it removes any.
_SURGE = 0.1
# Helm renders the outer braces, and Flyte the inner ones.
_NAMESPACE_BY_DOMAIN = 'flyte-{{ "{{ domain }}" }}'
_CIDR_KEY = ("foundation", "network", "cidr")
_SYSTEM_KEY = ("foundation", "system")


class AzureFoundationRules(FoundationRules):
    default_cidr = "10.64.0.0/16"
    default_system: SystemPool | None = SystemPool("Standard_D4s_v5", 2)
    default_database = Database("Standard_D2ds_v5", 32)
    supplied_keys = ("subnets", "resource_group")
    bucket_scheme = "abfs"
    account_key = "azure-native:subscriptionId"
    needs_projects = True

    def __init__(self, catalogue: AzureCatalogue) -> None:
        self._catalogue = catalogue

    def problems(self, settings: FoundationSettings) -> Iterator[KeyProblem]:
        yield from _cluster_problems(settings)
        yield from _access_problems(settings)
        yield from _network_problems(settings)
        yield from self._system_problems(settings)
        yield from database_problems(settings.database)

    def _system_problems(self, settings: FoundationSettings) -> Iterator[KeyProblem]:
        assert settings.system
        name, nodes = settings.system
        machine, key = self._catalogue.find(name), (*_SYSTEM_KEY, "machine")
        fix = "Use one such as Standard_D4s_v5."
        if machine is None:
            nearest = self._catalogue.nearest(name)
            yield key, f"unknown machine type {name!r}", f"Use {listed(nearest, last='or')}." if nearest else fix
        elif machine.gpus or self._catalogue.other_accelerator(name):
            yield key, f"{machine.name} has accelerators, which nothing on the system pool uses", fix
        elif machine.name.startswith("Standard_B"):
            yield key, f"{machine.name} is of the B series, which AKS refuses for a system pool", fix
        elif machine.vcpus < _SYSTEM_VCPUS or machine.memory_mib < _SYSTEM_MEMORY_GIB * 1024:
            has = f"{machine.name} has {machine.vcpus} vCPUs and {machine.memory_mib / 1024:g} GiB"
            yield key, f"{has}, and the system pool needs {_SYSTEM_VCPUS} vCPUs and {_SYSTEM_MEMORY_GIB} GiB", fix
        least, most = _SYSTEM_NODES
        if not least <= nodes <= most:
            message = f"nodes is {nodes}, and a system pool on AKS has {least} to {most}"
            yield (*_SYSTEM_KEY, "nodes"), message, f"Write `nodes: {least}`."
        elif settings.cidr.prefixlen <= LONGEST_PREFIX:
            # A new system pool starts beside the old one and the bootstrap node.
            room = (usable_addresses(divide(settings.cidr).system) - 1) // 2
            if nodes > room:
                message = f"nodes is {nodes}, and the network {settings.cidr} has room for {room} system nodes"
                yield (*_SYSTEM_KEY, "nodes"), message, "Lower it, or give foundation.network.cidr a larger range."

    def account_problems(self, accounts: FlyteAccounts) -> Iterator[KeyProblem]:
        needed = len(accounts.tasks) * len(accounts.task_namespaces)
        if needed > _MOST_CREDENTIALS:
            message = (
                f"tasks run as {needed} service accounts in {len(accounts.task_namespaces)} namespaces, "
                f"and an Azure identity trusts at most {_MOST_CREDENTIALS} accounts"
            )
            fix = (
                "List fewer projects, or let projects share a namespace for each domain: in Flyte's values, set "
                f"configuration.inline.namespace_mapping.template to '{_NAMESPACE_BY_DOMAIN}'."
            )
            yield ("flyte", "projects"), message, fix

    def advise(self, settings: FoundationSettings) -> Iterator[tuple[KeyPath, Advice]]:
        subnet = divide(settings.cidr).nodes
        needed, room = sum(most + ceil(most * _SURGE) for most in settings.pool_max.values()), usable_addresses(subnet)
        if needed > room:
            message = (
                f"at their max and during an upgrade the pools need {needed} addresses, "
                f"and their subnet {subnet} has {room}"
            )
            fix = "Give foundation.network.cidr a larger range before the first `pulumi up`, or lower the pools' max."
            yield _CIDR_KEY, Advice("network-too-small", message, fix)
        known = zones_of(settings.location)
        for key, zones in _named_zones(settings):
            if missing := [zone for zone in zones if zone.rpartition("-")[2] not in known]:
                message = f"{settings.location} is not known to have zone {listed(missing)}, so no node may start there"
                fix = f"Use {listed(known, last='or')}." if known else "Remove `zones`, or use a region that has zones."
                yield key, Advice("machine-not-in-zone", message, fix)

    def storage_config(self, settings: FoundationSettings, supply: Supply) -> Json:
        return {"azure": {"account": supply("storage_account")}}

    def replacing_fields(self, settings: FoundationSettings) -> Mapping[Part, Mapping[str, object]]:
        place = {"cluster.location": settings.location}
        network = place | {"foundation.network.cidr": str(settings.cidr)}
        return {"cluster": network | {"cluster.name": settings.cluster_name}, "database": network, "bucket": place}

    def refused_edits(self, before: FoundationSettings, after: FoundationSettings) -> Iterator[KeyProblem]:
        is_kept = self.replacing_fields(before)["database"] == self.replacing_fields(after)["database"]
        old, new = before.database.disk_gb, after.database.disk_gb
        if is_kept and new < old:
            message = f"disk_gb goes from {old} to {new}, and Azure cannot shrink a database's disk"
            yield ("foundation", "database", "disk_gb"), message, f"Write `disk_gb: {old}` or more."


def _named_zones(settings: FoundationSettings) -> Iterator[tuple[KeyPath, tuple[str, ...]]]:
    yield ("cluster", "zones"), settings.zones
    for name, zones in settings.pool_zones.items():
        yield ("pools", name, "zones"), zones


def _cluster_problems(settings: FoundationSettings) -> Iterator[KeyProblem]:
    if not re.fullmatch(r"[A-Za-z0-9]([\w-]{0,61}[A-Za-z0-9])?", settings.cluster_name, re.ASCII):
        fix = "Use up to 63 letters, digits, hyphens and underscores, with a letter or digit first and last."
        yield ("cluster", "name"), f"AKS refuses the cluster name {settings.cluster_name!r}", fix
    if problem := region_problem(settings.location):
        yield ("cluster", "location"), *problem
    else:
        for key, zones in _named_zones(settings):
            for zone in zones:
                region, _, number = zone.rpartition("-")
                if region not in ("", settings.location) and number.isdigit():
                    yield key, f"the zone {zone} is not in {settings.location}", f'Write its number alone: "{number}".'
    if settings.kubernetes_minor < _OLDEST_MINOR:
        message = f"version is 1.{settings.kubernetes_minor}, and AKS creates no cluster older than 1.{_OLDEST_MINOR}"
        fix = f"Use one that `az aks get-versions --location REGION` lists, from 1.{_OLDEST_MINOR} on."
        yield ("cluster", "version"), message, fix
    if (agent_pools := len(settings.pool_max) - len(settings.karpenter_pools)) > _MOST_FLEET_POOLS:
        message = f"there are {agent_pools} pools, and an AKS cluster has room for {_MOST_FLEET_POOLS}"
        yield ("pools",), message, "Remove some, or move them to another stack."


def _access_problems(settings: FoundationSettings) -> Iterator[KeyProblem]:
    for key, principals in (("admins", settings.admins), ("previewers", settings.previewers)):
        for principal in principals:
            if not re.fullmatch(IDENTITY.pattern, principal):
                fix = (
                    f"Write an id such as {IDENTITY.example}. `az ad user show`, `az ad group show` and "
                    "`az ad sp show` print it as `id`."
                )
                yield ("foundation", key), f"{principal!r} is not an object id in Microsoft Entra ID", fix
    path = ("foundation", "api_access")
    for allowed in settings.api_access:
        if any(allowed.subnet_of(private) for private in PRIVATE_RANGES):
            message = f"{allowed} is a private range, and api_access applies to the API's public address"
            yield path, message, "List the public addresses that your office and your CI reach the internet from."
    if len(settings.api_access) > _MOST_API_RANGES:
        message = f"api_access has {len(settings.api_access)} ranges, and the limit on AKS is {_MOST_API_RANGES}"
        yield path, message, "Join neighbouring ranges into larger ones."


def _network_problems(settings: FoundationSettings) -> Iterator[KeyProblem]:
    cidr, fix = settings.cidr, f"Use a range such as {AzureFoundationRules.default_cidr}."
    if not any(cidr.subnet_of(private) for private in PRIVATE_RANGES):
        yield _CIDR_KEY, f"{cidr} is not inside {listed(list(map(str, PRIVATE_RANGES)), last='or')}", fix
    elif cidr.prefixlen > LONGEST_PREFIX:
        yield _CIDR_KEY, f"{cidr} is too small: the subnets need a /{LONGEST_PREFIX} or a larger range", fix
    elif taken := next((reserved for reserved in RESERVED_RANGES if cidr.overlaps(reserved)), None):
        yield _CIDR_KEY, f"{cidr} overlaps {taken}, which {RESERVED_RANGES[taken]}", fix
