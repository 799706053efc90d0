"""Checks the `foundation` key, and fills in the keys whose values the foundation supplies."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from ipaddress import IPv4Network

from flyte_fleet.clouds.foundation import Database, FoundationRules, FoundationSettings, SystemPool
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.findings import KeyPath
from flyte_fleet.spec.fields import Supplied
from flyte_fleet.spec.model import FleetSpec, FoundationSpec
from flyte_fleet.spec.validation import ErrorList

_NODE_KEYS = ("subnets", "node_identity")
# Given a key of the stack's whole config, such as `gcp:project`, this returns its value or None.
Config = Callable[[str], object]


def check_not_null(errors: ErrorList) -> None:
    """Refuse `foundation:` with no value. Read as absent, it would delete the cluster of a stack that has one."""
    data = errors.source.data
    if isinstance(data, Mapping) and data.get("foundation", {}) in (None, ""):
        fix = "Write `{}` after it for a foundation with every default, or remove the key for none."
        errors.add(("foundation",), "foundation has no value", fix)
        errors.mark_invalid(("foundation",))


def read_foundation(spec: FleetSpec, platform: Platform, errors: ErrorList) -> FoundationSettings | None:
    """Return the foundation's settings, or None if the stack has no foundation or lacks a key that it needs."""
    if spec.foundation is None:
        if spec.cluster.autoscaler == "managed":
            fix = "Install Cluster Autoscaler yourself and write `autoscaler: external`, or add a foundation."
            errors.add(("cluster", "autoscaler"), "only a foundation can install the autoscaler", fix)
        return None
    _check_other_keys(spec, platform, errors)
    cluster, rules = spec.cluster, platform.foundation
    if not (isinstance(cluster.name, str) and cluster.location and cluster.minor) or errors.is_invalid(
        "cluster", "location"
    ):
        return None
    foundation = spec.foundation
    settings = FoundationSettings(
        cluster_name=cluster.name,
        location=cluster.location,
        kubernetes_minor=cluster.minor,
        zones=tuple(cluster.zones or ()),
        pool_zones={name: tuple(pool.zones) for name, pool in sorted(spec.pools.items()) if pool.zones},
        pool_machines={name: tuple(pool.machine or ()) for name, pool in sorted(spec.pools.items())},
        pool_max={name: pool.max or 0 for name, pool in sorted(spec.pools.items())},
        cidr=foundation.network.cidr or IPv4Network(rules.default_cidr),
        system=_system_pool(foundation, platform, errors),
        database=_database(foundation, rules),
        admins=tuple(sorted(set(foundation.admins))),
        previewers=tuple(sorted(set(foundation.previewers))),
        api_access=tuple(sorted(set(foundation.api_access or ()))),
        protect=foundation.protect,
        delete_data=foundation.delete_data,
        installs_autoscaler=not platform.has_autoscaler and _autoscaler(spec) == "managed",
        karpenter=cluster.karpenter is not None,
        karpenter_pools=tuple(name for name, pool in sorted(spec.pools.items()) if pool.provisioner == "karpenter"),
    )
    for problem in rules.problems(settings):
        errors.add(*problem)
    return settings


def with_supplied_keys(spec: FleetSpec, platform: Platform, supplies: Supplies) -> FleetSpec:
    """Return the spec with a Supplied at each key that comes from the foundation."""
    cluster: dict[str, object] = {key: supplies(key) for key in (*platform.foundation.supplied_keys, "kubeconfig")}
    if not platform.has_autoscaler:
        cluster["autoscaler"] = _autoscaler(spec)
    return spec.model_copy(
        update={
            "cluster": spec.cluster.model_copy(update=cluster),
            "flyte": spec.flyte.model_copy(update={"task_identity": supplies("task_identity")}),
        }
    )


class Supplies:
    """Hands out a Supplied for each value of a foundation. `outputs` is empty until the foundation is registered."""

    def __init__(
        self, settings: FoundationSettings | None, platform: Platform, outputs: Mapping[str, object], config: Config
    ) -> None:
        self._outputs, rules = outputs, platform.foundation
        fields = dict(rules.replacing_fields(settings)["cluster"]) if settings else {}
        account = config(rules.account_key) if settings and rules.follows_account and rules.account_key else None
        if account and isinstance(account, str):
            fields["account"] = account
        # It changes exactly when the cluster is replaced.
        self.cluster_fingerprint = hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:12]

    def __call__(self, name: str) -> Supplied:
        return Supplied(self._outputs[name] if self._outputs else None, name, self.cluster_fingerprint)


def _autoscaler(spec: FleetSpec) -> str:
    """Return `cluster.autoscaler` or its default. Cluster Autoscaler has no work if every pool is Karpenter's."""
    is_needless = {pool.provisioner for pool in spec.pools.values()} == {"karpenter"}
    return spec.cluster.autoscaler or ("none" if is_needless else "managed")


def _check_other_keys(spec: FleetSpec, platform: Platform, errors: ErrorList) -> None:
    cluster = spec.cluster
    if spec.deploy != "all" and not errors.is_invalid("deploy"):
        message = f"a foundation needs `deploy: all`, and deploy is {spec.deploy}"
        at = "deploy" if "deploy" in errors.source.data else "foundation"
        errors.add((at,), message, "Set `flyte-fleet:deploy: all`. To look without deploying, run `flyte-fleet check`.")
    for key, what in (("name", "a name for the new cluster"), ("location", "the region to create everything in")):
        if getattr(cluster, key) is None:
            errors.add(("cluster", key), f"cluster.{key} is missing, and a foundation needs it", f"Add {what}.")
            errors.mark_invalid(("cluster", key))
    if cluster.name is not None and not isinstance(cluster.name, str):
        message = "with a foundation the cluster's name cannot be a secret or an Output: other names are made from it"
        errors.add(("cluster", "name"), message, "Write the plain name.")

    def refuse(section: object, path: KeyPath) -> None:
        if getattr(section, str(path[-1])) is not None:
            message = f"{'.'.join(map(str, path))} comes from the foundation, so it cannot be set too"
            errors.add(path, message, "Remove the key. To use a cluster of your own, remove `foundation` instead.")
            errors.mark_invalid(path)

    for key in (*_NODE_KEYS, "resource_group", "kubeconfig", "context"):
        if key not in platform.unsupported_keys:
            refuse(cluster, ("cluster", key))
    refuse(spec.flyte, ("flyte", "task_identity"))
    for name, pool in sorted(spec.pools.items()):
        for key in _NODE_KEYS:
            if key not in platform.unsupported_keys:
                refuse(pool, ("pools", name, key))
    if spec.flyte.adopt:
        message = "the foundation's cluster is new, so it has no release to adopt"
        errors.add(("flyte", "adopt"), message, "Remove the key.")
    if spec.foundation and spec.foundation.api_access == []:
        message = "api_access is empty, so no address could reach the cluster, not even Pulumi's"
        errors.add(("foundation", "api_access"), message, "List your address ranges, or remove the key to allow any.")
    if platform.foundation.needs_projects and not spec.flyte.projects and _has_project_namespaces(spec):
        message = f"flyte.projects is missing, and on {platform.title} each project's tasks need a grant of their own"
        errors.add(("flyte", "projects"), message, "List Flyte's projects, such as `projects: [flytesnacks]`.")


def _has_project_namespaces(spec: FleetSpec) -> bool:
    return spec.flyte.version is not None and spec.flyte.version.major == 1


def _system_pool(foundation: FoundationSpec, platform: Platform, errors: ErrorList) -> SystemPool | None:
    default, given = platform.foundation.default_system, foundation.system
    if default is None:
        if given.machine or given.nodes is not None:
            message = f"foundation.system does nothing on {platform.title}: it has no node pools"
            errors.add(("foundation", "system"), message, "Remove the key.")
        return None
    return SystemPool(given.machine or default.machine, default.nodes if given.nodes is None else given.nodes)


def _database(foundation: FoundationSpec, rules: FoundationRules) -> Database:
    default, given = rules.default_database, foundation.database
    disk_gb = default.disk_gb if given.disk_gb is None else given.disk_gb
    return Database(given.size or default.size, disk_gb, given.high_availability)
