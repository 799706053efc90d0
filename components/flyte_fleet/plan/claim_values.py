"""The values with which Flyte 1's server creates a fabric's ResourceClaimTemplates in each project's namespace."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet.documents.document import dig
from flyte_fleet.documents.dump import dump
from flyte_fleet.findings import Finding
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.chart import EXTRA_RULES, RESOURCE_TEMPLATES
from flyte_fleet.plan.fabric import claim_templates
from flyte_fleet.plan.overlay_builder import OverlayBuilder
from flyte_fleet.plan.planned import Plan, PlannedPool
from flyte_fleet.plan.task_identity import EACH_NAMESPACE, TEMPLATES_OFF, add_namespace_template

# Flyte applies its templates in the order of their names, and the namespace must come first.
_FILE = "zzz-{}.yaml"
_RULE = {
    "apiGroups": ["resource.k8s.io"],
    "resources": ["resourceclaimtemplates"],
    "verbs": ["create", "get", "patch"],
}


def add_claim_templates(overlay: OverlayBuilder, pools: Sequence[PlannedPool]) -> None:
    """Add a template for each claim, since a pod can name only one in its own namespace."""
    manifests = claim_templates(pools, overlay.declaration, EACH_NAMESPACE)
    is_off = any(overlay.chart.value(*path) for path in TEMPLATES_OFF)
    if not manifests or overlay.declaration.flyte_version.major > 1 or is_off:
        return
    add_namespace_template(overlay)
    for manifest in manifests:
        overlay.claim((*RESOURCE_TEMPLATES, _FILE.format(manifest["metadata"]["name"])), dump(manifest))
    overlay.extend_list(EXTRA_RULES, [_RULE])


def advise_on_claims(plan: Plan) -> Iterator[Finding]:
    """Yield a warning for each claim that the user's values keep Flyte 1 from creating."""
    declaration = plan.declaration
    namespace = declaration.spec.flyte.namespace
    for manifest in claim_templates(plan.pools, declaration, namespace) if declaration.flyte_version.major == 1 else ():
        name = manifest["metadata"]["name"]
        if not dig(plan.overlay, *RESOURCE_TEMPLATES, _FILE.format(name)):
            message = (
                f"your values turn off Flyte's inline cluster resource templates, so the ResourceClaimTemplate {name} "
                "is in no project's namespace. A task that asks for the fabric waits for ever"
            )
            fix = f"Copy it from the namespace {namespace} to each one where tasks run, and add this id to `accept`."
            yield finding("claim-template-missing", message, fix, declaration.source.where("flyte"))
