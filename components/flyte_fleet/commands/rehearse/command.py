"""`flyte-fleet rehearse`."""

from __future__ import annotations

from flyte_fleet.commands.common import Format, FormatOption, StackArgument, assess_stack, finish, refusing_bad_input


def rehearse(stack: StackArgument, format: FormatOption = Format.text) -> None:
    """Test the answers of `check` against a real Kubernetes scheduler.

    It starts etcd, an API server and a scheduler on this machine, and needs no cluster. If they are not on PATH, the
    first run downloads them from conda-forge.

    Example:
        flyte-fleet rehearse local
    """
    from flyte_fleet.commands.rehearse import comparison
    from flyte_fleet.commands.rehearse.cluster import Cluster
    from flyte_fleet.commands.rehearse.control_plane import PROGRAMS, control_plane
    from flyte_fleet.commands.rehearse.signals import exit_on_termination
    from flyte_fleet.commands.rehearse.summary import rehearsal_report
    from flyte_fleet.commands.rehearse.toolchain.programs import ensure_programs

    with refusing_bad_input(format), exit_on_termination():
        assessment = assess_stack(stack)
        placements = [*(row.placement for row in assessment.placements), *assessment.sampled]
        with control_plane(ensure_programs(PROGRAMS)) as plane:
            rehearsal = comparison.rehearse(Cluster(plane), assessment.plan.installation, placements)
        finish(rehearsal_report(assessment, rehearsal), format)
