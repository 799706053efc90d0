"""Building the plan from a checked stack file."""

from __future__ import annotations

from flyte_fleet.flyte.values import merge_values
from flyte_fleet.placement.installation import Installation
from flyte_fleet.plan.device_plugin import device_plugin
from flyte_fleet.plan.fabric import claim_templates, fabric_manifests
from flyte_fleet.plan.foundation import flyte_accounts
from flyte_fleet.plan.foundation_values import database_password
from flyte_fleet.plan.overlay import build_overlay
from flyte_fleet.plan.planned import Plan
from flyte_fleet.plan.provisioners import provisioner_for
from flyte_fleet.plan.refusals import refusal_policy
from flyte_fleet.plan.routes import routing_policy
from flyte_fleet.plan.templates import pod_templates
from flyte_fleet.plan.tolerations import assign_tolerations, daemonset_tolerations
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import mask_deferred


def make_plan(declaration: Declaration) -> Plan:
    """Return all that the fleet would create. Raises FleetError where the user's values clash with the fleet's."""
    spec, platform = declaration.spec, declaration.platform
    provisioners = {name: provisioner_for(spec.pools[name], platform) for name in declaration.hardware}
    pools = tuple(provisioner.plan(name, declaration) for name, provisioner in provisioners.items())
    lists = assign_tolerations(pools, declaration)
    user_values = merge_values(*(layer.data for layer in declaration.user_values))
    release_overlay, task_accounts = build_overlay(pools, lists, user_values, declaration)
    overlay = mask_deferred(release_overlay)
    plugin = (*device_plugin(pools, declaration), *fabric_manifests(pools, declaration))
    pool_manifests = {
        pool.name: made for pool in pools if (made := provisioners[pool.name].manifests(pool, declaration))
    }
    for_pools = [mask_deferred(manifest) for manifests in pool_manifests.values() for manifest in manifests]
    task_manifests = (
        *claim_templates(pools, declaration, spec.flyte.namespace),
        *pod_templates(pools, lists, declaration),
        *routing_policy(pools, declaration),
    )
    refusals = refusal_policy(pools, lists, user_values, declaration)
    at_zero = {pool.name: provisioners[pool.name].nodes_at_zero(pool, declaration) for pool in pools}
    password = database_password(declaration)
    installation = Installation(
        flyte_version=declaration.flyte_version,
        values=merge_values(user_values, declaration.masked_secrets.data, mask_deferred(password), overlay),
        manifests=(*plugin, *refusals[:1], *for_pools, *task_manifests, *refusals[1:]),
        pools={pool.name: pool.nodes for pool in pools},
        kind=platform.kind,
        kubernetes_minor=declaration.kubernetes_minor,
        release=spec.flyte.release,
        namespace=spec.flyte.namespace,
        plugins=tuple(sorted(set(spec.flyte.plugins))),
        nodes_at_zero={name: nodes for name, nodes in at_zero.items() if nodes is not None},
        value_sources=declaration.user_values,
    )
    return Plan(
        declaration=declaration,
        pools=pools,
        user_values=user_values,
        overlay=overlay,
        release_overlay=release_overlay,
        task_accounts=task_accounts,
        device_plugin=plugin,
        pool_manifests=pool_manifests,
        task_manifests=task_manifests,
        refusal_policy=refusals,
        daemonset_tolerations=daemonset_tolerations(pools),
        installation=installation,
        database_password=password,
        flyte_accounts=flyte_accounts(declaration, installation),
    )
