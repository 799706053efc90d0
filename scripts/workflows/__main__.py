"""`python -m scripts.workflows STEP`, from the folder of Pulumi.yaml."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from flyte_fleet.commands.diff.git import Revision
from flyte_fleet.findings import FleetError
from flyte_fleet.spec.stack import stacks_here

from . import comment, github, runner
from .engine import run_pulumi
from .review import Review, changed_stacks, program_changed, review


def review_stacks(base_name: str, reports: Path) -> bool:
    base = Revision.find(base_name, Path.cwd())
    reviews = [review(base, name, path) for name, path in changed_stacks(base).items()]

    def within(room: int) -> comment.Reviewed:
        sections = [comment.section(each, _why_no_preview(each), room // len(reviews)) for each in reviews]
        return comment.Reviewed(sections, program_changed(base))

    within(comment.COMMENT_ROOM).save(reports)
    runner.add_summary(comment.compose(within(comment.SUMMARY_ROOM), None, comment.SUMMARY_ROOM))
    runner.set_matrix("previews", [each.stack for each in reviews if not _why_no_preview(each)])
    for each in reviews:
        runner.annotate("notice" if each.passes else "error", f"{each.stack}: {each.diff.verdict}")
    return all(each.passes for each in reviews)


def _why_no_preview(each: Review) -> str:
    if not each.can_preview:
        return "the stack is deleted" if each.passes else "the check fails"
    if os.environ.get("UNTRUSTED") == "true":
        return "a pull request from a fork or from Dependabot gets no credentials"
    return "" if each.stack in runner.deployed_stacks() else "the variable DEPLOYED_STACKS does not list this stack"


def operate(command: str, stack: str, reports: Path) -> bool:
    run = run_pulumi(command, stack)
    comment.save_preview(reports, stack, run)
    title = f"pulumi {command}: {'succeeded' if run.succeeded else 'failed'}"
    runner.add_summary(comment.pulumi_output(title, run.text, comment.SUMMARY_ROOM))
    return run.succeeded


def write_comment(reports: Path) -> bool:
    reviewed = comment.Reviewed.load(reports)
    # An earlier push's verdict must not stay up as if it were this one's.
    text = "**The check of the newest push did not finish.** See the run's log."
    if reviewed:
        text = comment.compose(reviewed, comment.load_previews(reports), comment.COMMENT_ROOM)
    try:
        github.publish(int(os.environ["PULL_REQUEST"]), text, only_update=bool(reviewed and not reviewed.sections))
    except OSError as error:
        runner.annotate("error", f"GitHub did not take the comment: {error}. The run's summary has its text.")
        runner.add_summary(text)
        return False
    return True


def list_deployed() -> bool:
    listed, here = runner.deployed_stacks(), stacks_here()
    for name in listed:
        if name not in here:
            runner.annotate(
                "warning", f"DEPLOYED_STACKS lists {name}, which has no stack file, so it is left as it is."
            )
    runner.set_matrix("stacks", [name for name in listed if name in here])
    return True


def is_newest() -> bool:
    branch = os.environ["BRANCH"]
    try:
        if github.tip(branch) == os.environ["COMMIT"]:
            return True
        why = f"{branch} has moved on, and this run would undo the later merges"
    except OSError as error:
        why = f"GitHub did not say whether {branch} has moved on: {error}"
    runner.annotate("error", f"Nothing is deployed: {why}. Start a new run with Run workflow.")
    return False


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    steps.add_parser("deployed")
    steps.add_parser("newest")
    for name, option in (("review", "--base"), ("preview", "--stack"), ("up", "--stack"), ("comment", None)):
        step = steps.add_parser(name)
        step.add_argument("--reports", type=Path, required=True, help="a folder that passes from job to job")
        if option:
            step.add_argument(option, required=True)
    given = parser.parse_args()
    match given.step:
        case "deployed":
            return list_deployed()
        case "newest":
            return is_newest()
        case "review":
            return review_stacks(given.base, given.reports)
        case "comment":
            return write_comment(given.reports)
    return operate(given.step, given.stack, given.reports)


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except FleetError as error:
        sys.exit(str(error))
