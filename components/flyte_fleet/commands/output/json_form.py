"""Formats a report as JSON, for programs to read."""

from __future__ import annotations

import json

from flyte_fleet.commands.output.model import Report
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding


def as_json(report: Report) -> str:
    return json.dumps({**report.data, "findings": [finding_data(finding) for finding in report.findings]}, indent=2)


def finding_data(finding: Finding) -> Json:
    return {
        "id": finding.id,
        "severity": finding.severity,
        "message": finding.message,
        "fix": finding.fix,
        "where": str(finding.where),
        "pool": finding.pool,
    }
