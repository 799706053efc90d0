"""Reads and checks a stack inside a Pulumi program. `Fleet` and `Foundation` do this before they register anything."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pulumi
from pulumi.runtime import get_config

from flyte_fleet.assessment import Assessment, assess
from flyte_fleet.documents.document import Document, Json
from flyte_fleet.findings import FleetError, has_errors
from flyte_fleet.plan.planned import Plan
from flyte_fleet.resources.args import FleetArgs
from flyte_fleet.resources.config import read_config
from flyte_fleet.resources.deferred import defer
from flyte_fleet.spec.reading import declare

if TYPE_CHECKING:
    from flyte_fleet.resources.deployment import Deployment


@dataclass(frozen=True)
class CheckedStack:
    source: Document
    assessment: Assessment
    # This is None with `deploy: none`.
    deployment: Deployment | None

    @property
    def plan(self) -> Plan:
        return self.assessment.plan

    @staticmethod
    def read(
        given: FleetArgs | Document | None, supplied: Mapping[str, object] | None = None, logs_warnings: bool = True
    ) -> CheckedStack:
        """Check a program's arguments, or else the stack's config. Raises FleetError if there is any error."""
        config = read_config(is_needed=given is None)
        source = (
            given if isinstance(given, Document) else config.source if given is None else config.locate(defer(given))
        )
        assessment = assess(declare(source, config.root, supplied, get_config))
        is_refused = has_errors(assessment.findings)
        for finding in assessment.findings:
            if finding.severity == "warning" and (logs_warnings or is_refused):
                pulumi.log.warn(str(finding))
        if is_refused:
            raise FleetError(finding for finding in assessment.findings if finding.severity == "error")
        return CheckedStack(source, assessment, _prepare(assessment.plan, config.unsure_values))


def _prepare(plan: Plan, unsure_values: Json) -> Deployment | None:
    if plan.declaration.spec.deploy == "none":
        return None
    # Imported here, so that `deploy: none` loads no provider's SDK.
    from flyte_fleet.resources.deployment import Deployment

    return Deployment(plan, unsure_values)
