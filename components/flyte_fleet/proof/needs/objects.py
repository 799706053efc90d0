"""Checks of the chart version, node identities, volumes and RBAC rules that the stack refers to."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.documents.document import dig
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.chart import EXTRA_RULES
from flyte_fleet.flyte.versions import LAST_CHARTS
from flyte_fleet.proof.needs.release import Release
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.model import CHART_REPOSITORY
from flyte_fleet.spec.validation import did_you_mean


def check_chart_version(declaration: Declaration) -> Iterator[Finding]:
    """Yield a warning if Flyte has published no chart of the stack's version."""
    version = declaration.flyte_version
    if declaration.spec.flyte.chart.rstrip("/") != CHART_REPOSITORY or version.has_chart:
        return
    nearest = max(last for last in LAST_CHARTS if last < version)
    message = f"Flyte's repository had no chart {version} when this version of flyte-fleet was released"
    fix = f"Write {nearest}. If `helm search repo flyte-binary --versions` lists {version} by now, accept this warning."
    yield finding("chart-unpublished", message, fix, declaration.source.where("flyte", "version"))


def check_node_identities(declaration: Declaration) -> Iterator[Finding]:
    """Yield a warning for each `node_identity` that is not in the form that its cloud takes."""
    spec, platform = declaration.spec, declaration.platform
    cloud = platform.identity
    given = [
        (None, spec.cluster.node_identity),
        *((name, spec.pools[name].node_identity) for name in sorted(spec.pools)),
    ]
    for pool, identity in given:
        if isinstance(identity, str) and identity not in cloud.node_aliases and not cloud.is_well_formed(identity):
            message = f"node_identity is not {cloud.noun}, so {platform.title} will refuse to create the nodes"
            where = declaration.source.where(*(("pools", pool) if pool else ("cluster",)), "node_identity")
            yield finding("node-identity-malformed", message, f"Write it in the form {cloud.example}", where, pool)


def check_mounts(declaration: Declaration) -> Iterator[Finding]:
    """Yield an error for each mount in `flyte.pod_template` that names no volume."""
    pod_spec = declaration.spec.flyte.pod_template or {}
    volumes = [str(volume.get("name")) for volume in pod_spec.get("volumes") or ()]
    for kind in ("containers", "initContainers"):
        for position, container in enumerate(pod_spec.get(kind) or ()):
            for key in ("volumeMounts", "volumeDevices"):
                mounts = container.get(key)
                for index, mount in enumerate(mounts if isinstance(mounts, list) else ()):
                    if (name := str(dig(mount, "name") or "")) not in volumes:
                        message = f"no volume is named {name[:80]!r}, so the API server refuses every PodTemplate"
                        fix = did_you_mean(name, volumes, "Add a volume of that name to flyte.pod_template.volumes.")
                        where = declaration.source.where("flyte", "pod_template", kind, position, key, index)
                        yield finding("mount-without-volume", message, fix, where)


def check_rules(release: Release) -> Iterator[Finding]:
    """Yield a warning if the fleet adds RBAC rules to a role that the chart does not create."""
    needs_account_rule = release.flyte.task_identity is not None and release.chart.version.major == 1
    keys = [*["flyte.task_identity"] * needs_account_rule, *["flyte.plugins"] * bool(release.flyte.plugins)]
    if keys and release.chart.value("rbac", "create") is False:
        message = f"with rbac.create false, the chart does not grant the server the rights for {listed(keys)}"
        fix = f"Copy {'.'.join(EXTRA_RULES)} from `flyte-fleet render` to your own role, and accept this warning."
        yield finding("rules-not-granted", message, fix, release.where("rbac", "create"))
