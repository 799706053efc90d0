"""The defaults and limits of a foundation on AWS."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from ipaddress import IPv4Network
from math import ceil

from flyte_fleet.clouds.aws import subnets
from flyte_fleet.clouds.aws.catalogue import Ec2Catalogue
from flyte_fleet.clouds.aws.principals import PRINCIPAL, partition, principal_key
from flyte_fleet.clouds.aws.zones import offering_zones, usable_zones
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
from flyte_fleet.hardware.machine import Machine

_CATALOGUE = Ec2Catalogue()
_CIDR: KeyPath = ("foundation", "network", "cidr")
_DISK: KeyPath = ("foundation", "database", "disk_gb")
_SYSTEM_MACHINE: KeyPath = ("foundation", "system", "machine")

KARPENTER_CHARTS = "oci://public.ecr.aws/karpenter"
KARPENTER_VERSION = "1.14.1"
# That version supports every minor of Kubernetes from EKS's oldest to this one.
_KARPENTER_NEWEST_MINOR = 36

_OLDEST_MINOR = 30
_PRIVATE_RANGES = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")))
_LOCAL_RANGES = tuple(map(IPv4Network, ("127.0.0.0/8", "169.254.0.0/16")))
_MOST_API_RANGES = 40
_LEAST_DISK_GB, _MOST_DISK_GB = 20, 65_536
# One node has to hold Flyte's server (1 CPU and 2Gi), DNS, the autoscaler and EKS's own DaemonSets.
_LEAST_SYSTEM_VCPUS, _LEAST_SYSTEM_MIB = 2, 4096
_MOST_SYSTEM_NODES = 100
# IAM takes a trust policy of 2,048 characters, and the rest of ours needs fewer than 600.
_MOST_SUBJECT_CHARACTERS = 1450


class AwsFoundationRules(FoundationRules):
    default_cidr = "10.64.0.0/16"
    default_system: SystemPool | None = SystemPool("m6i.large", 2)
    default_database = Database("db.t4g.medium", 20)
    supplied_keys = ("subnets", "node_identity")
    bucket_scheme = "s3"
    karpenter_nodes_outlive_cluster = True

    def problems(self, settings: FoundationSettings) -> Iterator[KeyProblem]:
        yield from _cluster_problems(settings)
        yield from _zone_problems(settings)
        yield from _principal_problems(settings)
        yield from _network_problems(settings)
        yield from _database_problems(settings.database)
        if settings.system:
            yield from _system_problems(settings.system)

    def account_problems(self, accounts: FlyteAccounts) -> Iterator[KeyProblem]:
        subjects = task_subjects(accounts)
        if sum(len(f'"{subject}",') for subject in subjects) > _MOST_SUBJECT_CHARACTERS:
            message = (
                f"the tasks' IAM role would have to list {len(subjects)} service accounts, "
                "and IAM limits that list to 2,048 characters"
            )
            fix = "Run tasks under an account that is not named `default`. One entry then covers every project."
            yield ("flyte", "projects"), message, fix

    def advise(self, settings: FoundationSettings) -> Iterator[tuple[KeyPath, Advice]]:
        yield from _advise_on_addresses(settings)
        yield from _advise_on_offerings(settings)
        if settings.karpenter and settings.kubernetes_minor > _KARPENTER_NEWEST_MINOR:
            message = (
                f"cluster.version is 1.{settings.kubernetes_minor}, and the foundation installs Karpenter "
                f"{KARPENTER_VERSION}, which supports Kubernetes up to 1.{_KARPENTER_NEWEST_MINOR}"
            )
            fix = f'Write `version: "1.{_KARPENTER_NEWEST_MINOR}"`, or upgrade flyte-fleet for a newer Karpenter.'
            yield ("cluster", "version"), Advice("karpenter-too-old", message, fix)

    def storage_config(self, settings: FoundationSettings, supply: Supply) -> Json:
        return {"s3": {"region": settings.location, "authType": "iam"}}

    def replacing_fields(self, settings: FoundationSettings) -> Mapping[Part, Mapping[str, object]]:
        place = {"cluster.location": settings.location}
        network = place | {"foundation.network.cidr": str(settings.cidr)}
        return {"cluster": network | {"cluster.name": settings.cluster_name}, "database": network, "bucket": place}

    def refused_edits(self, before: FoundationSettings, after: FoundationSettings) -> Iterator[KeyProblem]:
        if self.replacing_fields(before)["database"] != self.replacing_fields(after)["database"]:
            return
        old, new = before.database.disk_gb, after.database.disk_gb
        least = ceil(old * 11 / 10)
        if new != old and new < least:
            rule = "cannot shrink a disk" if new < old else "grows a disk by 10% or more"
            message = f"foundation.database.disk_gb goes from {old} to {new}, and RDS {rule}"
            yield _DISK, message, f"Keep {old}, or write {least} or more."


def task_subjects(accounts: FlyteAccounts) -> list[str]:
    """Return the service accounts that the tasks' role trusts. A `*` covers the namespaces of future projects."""
    return [
        f"system:serviceaccount:{namespace}:{name}"
        for name in accounts.tasks
        # Every namespace has an account named `default`, so a wildcard for that name would trust every pod.
        for namespace in (("*",) if accounts.gains_namespaces and name != "default" else accounts.task_namespaces)
    ]


def _cluster_problems(settings: FoundationSettings) -> Iterator[KeyProblem]:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", settings.cluster_name):
        fix = "Use up to 100 letters, digits, hyphens and underscores, and start with a letter or a digit."
        yield ("cluster", "name"), f"EKS refuses the cluster name {settings.cluster_name[:120]!r}", fix
    if not _is_region(settings.location):
        fix = "Write a region like us-east-1, with no zone letter. Zones go in cluster.zones."
        yield ("cluster", "location"), f"{settings.location!r} is not an AWS region", fix
    if settings.kubernetes_minor < _OLDEST_MINOR:
        message = f"EKS no longer creates clusters of Kubernetes 1.{settings.kubernetes_minor}"
        yield ("cluster", "version"), message, 'Write a version that `aws eks describe-cluster-versions` lists: "1.36".'


def _is_region(location: str) -> bool:
    return re.fullmatch(r"[a-z]{2}(-gov)?-(central|(north|south)?(east|west)?)(?<!-)-[1-9]", location) is not None


def _zone_problems(settings: FoundationSettings) -> Iterator[KeyProblem]:
    region = settings.location
    named: dict[KeyPath, tuple[str, ...]] = {("cluster", "zones"): settings.zones}
    named |= {("pools", pool, "zones"): zones for pool, zones in settings.pool_zones.items()}
    for path, zones in named.items() if _is_region(region) else ():
        for position, zone in enumerate(zones):
            # Every stack gets an error for a zone of another region.
            if zone.startswith(region) and not re.fullmatch("[a-z]", zone.removeprefix(region)):
                message = f"{zone} is not an Availability Zone of {region}, and the foundation has no subnet elsewhere"
                yield (*path, position), message, f"Name a zone like {region}a."


def _principal_problems(settings: FoundationSettings) -> Iterator[KeyProblem]:
    expected = partition(settings.location)
    spellings: dict[str, str] = {}
    for key, arns in (("admins", settings.admins), ("previewers", settings.previewers)):
        at = ("foundation", key)
        for arn in arns:
            match = PRINCIPAL.fullmatch(arn)
            if not match or match[1] != expected:
                fix = f"Write it like arn:{expected}:iam::111122223333:role/NAME."
                if ":assumed-role/" in arn:
                    fix += " This is a session. `aws iam get-role --role-name NAME` prints its role's ARN."
                yield at, f"{arn[:200]!r} in foundation.{key} is not the ARN of an IAM role or user", fix
            elif ":role/aws-service-role/" in arn:
                yield at, f"{arn} is a service-linked role, and EKS gives those no access", "Name a role of your own."
            elif (other := spellings.setdefault(principal_key(arn), arn)) != arn:
                yield at, f"{arn} and {other} are the same identity", "Keep the ARN that IAM shows, with its path."


def _network_problems(settings: FoundationSettings) -> Iterator[KeyProblem]:
    cidr, lengths = settings.cidr, subnets.PREFIX_LENGTHS
    if not any(cidr.subnet_of(private) for private in _PRIVATE_RANGES):
        fix = f"Use a range inside {listed(list(map(str, _PRIVATE_RANGES)), last='or')}."
        yield _CIDR, f"{cidr} is not a private range", fix
    elif cidr.prefixlen not in lengths:
        size = "large" if cidr.prefixlen < lengths[0] else "small"
        message = f"{cidr} is too {size}: on AWS, foundation.network.cidr is from /{lengths[0]} to /{lengths[-1]}"
        yield _CIDR, message, f"Write a /16, such as {AwsFoundationRules.default_cidr}."
    at = ("foundation", "api_access")
    if len(settings.api_access) > _MOST_API_RANGES:
        message = f"foundation.api_access has {len(settings.api_access)} ranges, and EKS takes {_MOST_API_RANGES}"
        yield at, message, "Merge some into wider ranges."
    for allowed in settings.api_access:
        if any(allowed.subnet_of(private) for private in (*_PRIVATE_RANGES, *_LOCAL_RANGES)):
            message = f"{allowed} is a private range, and EKS takes only public ones in foundation.api_access"
            yield at, message, "Write the address that the internet sees you at. Nodes need no entry."


def _database_problems(database: Database) -> Iterator[KeyProblem]:
    if not re.fullmatch(r"db\.[a-z]+[0-9][a-z0-9-]*\.(micro|small|medium|large|[0-9]*xlarge|metal\S*)", database.size):
        fix = "Write one like db.t4g.medium or db.m7g.large."
        yield ("foundation", "database", "size"), f"{database.size[:80]!r} is not an RDS instance class", fix
    if not _LEAST_DISK_GB <= database.disk_gb <= _MOST_DISK_GB:
        message = (
            f"foundation.database.disk_gb is {database.disk_gb}, and RDS takes {_LEAST_DISK_GB} to {_MOST_DISK_GB}"
        )
        yield _DISK, message, f"Write a size in that range. {_LEAST_DISK_GB} is enough to start."


def _system_problems(system: SystemPool) -> Iterator[KeyProblem]:
    if not 1 <= system.nodes <= _MOST_SYSTEM_NODES:
        message = f"foundation.system.nodes is {system.nodes}, and it must be from 1 to {_MOST_SYSTEM_NODES}"
        yield ("foundation", "system", "nodes"), message, "Write 2, so that one node can fail."
    machine, fix = _CATALOGUE.find(system.machine), "Use a general-purpose type, such as m6i.large."
    if _CATALOGUE.other_accelerator(system.machine) or (machine and machine.gpus):
        yield _SYSTEM_MACHINE, f"{system.machine} has accelerators, which the system pool would never use", fix
    elif machine is None:
        close = _CATALOGUE.nearest(system.machine)
        message = f"unknown machine type {system.machine[:80]!r}"
        yield _SYSTEM_MACHINE, message, f"Did you mean {listed(close, last='or')}?" if close else fix
    elif machine.vcpus < _LEAST_SYSTEM_VCPUS or machine.memory_mib < _LEAST_SYSTEM_MIB:
        message = (
            f"{machine.name} has {machine.vcpus} vCPUs and {machine.memory_mib} MiB, and Flyte's server with the "
            f"cluster's own pods needs {_LEAST_SYSTEM_VCPUS} and {_LEAST_SYSTEM_MIB}"
        )
        yield _SYSTEM_MACHINE, message, fix


def system_machine(system: SystemPool) -> Machine:
    """Return the system pool's machine type, which `problems` has found in the catalogue."""
    machine = _CATALOGUE.find(system.machine)
    assert machine
    return machine


def _advise_on_addresses(settings: FoundationSettings) -> Iterator[tuple[KeyPath, Advice]]:
    def held(names: tuple[str, ...], nodes: int) -> int:
        vcpus = (machine.vcpus for name in names if (machine := _CATALOGUE.find(name)))
        return nodes * subnets.addresses_per_node(max(vcpus, default=8))

    by_zone: Counter[str] = Counter()
    # Only the account knows which zone the system pool and the pools without `zones` share with the others.
    anywhere = held((settings.system.machine,), settings.system.nodes) if settings.system else 0
    for pool, machines in settings.pool_machines.items():
        addresses = held(machines, settings.pool_max[pool])
        zones = set(settings.pool_zones.get(pool, settings.zones))
        by_zone.update({zone: ceil(addresses / len(zones)) for zone in zones})
        anywhere += 0 if zones else addresses
    needed, available = anywhere + max(by_zone.values(), default=0), subnets.addresses_per_zone(settings.cidr)
    if needed > available:
        message = (
            f"with every pool at its max, nodes and pods may need about {needed} addresses in one zone, "
            f"and {settings.cidr} gives each zone {available}"
        )
        fix = "Give large pools different `zones`, or lower their `max`."
        if settings.cidr.prefixlen > subnets.PREFIX_LENGTHS[0]:
            fix += " Before the first `pulumi up`, you can also make foundation.network.cidr a /16."
        yield _CIDR, Advice("network-too-small", message, fix)


def _advise_on_offerings(settings: FoundationSettings) -> Iterator[tuple[KeyPath, Advice]]:
    """Yield the warnings that hold in any account, since each account gives its own names to the zones."""
    region = settings.location
    wanted = [
        (("pools", pool, "machine"), machine, set(settings.pool_zones.get(pool, settings.zones)))
        for pool, machines in settings.pool_machines.items()
        for machine in machines
    ]
    system = [(_SYSTEM_MACHINE, settings.system.machine, set[str]())] if settings.system else []
    for path, machine, zones in (*wanted, *system):
        offered = offering_zones(region, machine)
        if offered is None or len(offered) >= max(1, min(len(zones), len(usable_zones(region) or ()))):
            continue
        message = f"as far as flyte-fleet knows, no zone of {region} offers {machine}"
        if offered:
            message = f"the pool {path[1]} names {len(zones)} zones, and {machine} is in {len(offered)} of {region}'s"
        fix = (
            f"Choose another {'list of zones' if offered else 'machine or region'}. To see today's zones, run: "
            f"aws ec2 describe-instance-type-offerings --region {region} --location-type availability-zone "
            f"--filters Name=instance-type,Values={machine}"
        )
        yield path, Advice("machine-not-in-zone", message, fix)
