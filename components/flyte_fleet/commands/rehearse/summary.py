"""The report of a rehearsal."""

from __future__ import annotations

from flyte_fleet.assessment import Assessment
from flyte_fleet.commands.output.model import Findings, Paragraph, Report, Table, plural, tally
from flyte_fleet.commands.rehearse.comparison import Rehearsal
from flyte_fleet.findings import by_severity


def rehearsal_report(assessment: Assessment, rehearsal: Rehearsal) -> Report:
    """With the findings of `check` too: agreeing that a task has nowhere to run is no success."""
    findings = by_severity([*rehearsal.findings, *assessment.findings])
    trials = [(row.title, trial) for row in assessment.placements if (trial := rehearsal.trial_of(row.placement))]
    agreed = sum(not trial.difference for trial in rehearsal.trials)
    scene = (
        f"A real Kubernetes 1.{rehearsal.minor} API server and scheduler were given {plural(rehearsal.nodes, 'node')}, "
        f"{plural(rehearsal.manifests, 'manifest')} and {plural(len(rehearsal.trials), 'pod')}."
    )
    if assessment.plan.installation.kind == "gke-autopilot":
        scene += " Autopilot's own admission rules cannot be run here."
    rows = [
        (title, ", ".join(sorted(trial.pools)) or "no pool", "DIFFERS" if trial.difference else "agrees")
        for title, trial in trials
    ]
    verdict = f"The scheduler agrees with check on {agreed} of {plural(len(rehearsal.trials), 'pod')}"
    return Report(
        f"{verdict}; {tally(findings)}." if findings else f"{verdict}.",
        [Paragraph(scene), Table(("Task", "The scheduler finds", "Check"), rows), Findings()],
        findings,
        {
            "kubernetes": f"1.{rehearsal.minor}",
            "pods": len(rehearsal.trials),
            "agreed": agreed,
            "placement": [
                {"task": title, "pools": sorted(trial.pools), "agrees": not trial.difference} for title, trial in trials
            ],
        },
    )
