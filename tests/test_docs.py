"""The manual is run, not only read."""

import re
from pathlib import Path

import pytest

from flyte_fleet.assessment import assess
from flyte_fleet.commands.check.report import check_report
from flyte_fleet.commands.output.text import as_text
from flyte_fleet.findings.ids import SEVERITY_OF
from flyte_fleet.spec.model import ClusterSpec, FleetSpec, FlyteSpec, PoolSpec
from flyte_fleet.spec.reading import declare
from flyte_fleet.spec.stack import parse_stack
from flyte_fleet.spec.workload import WorkloadSpec
from tests.commands.diff.support import commit, git
from tests.commands.init.support import flyte_fleet

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PROBLEMS = ("default-selector", "several-taints", "autopilot", "gpu-count", "missing-tolerations")


def stack_on(page, version="1.16.8"):
    text = re.search(r"```yaml\n(config:.*?)```", page.read_text(), re.DOTALL)[1]
    return assess(declare(parse_stack(text.replace("1.16.8", version), page.name), ROOT))


@pytest.mark.parametrize("version", ["1.13.2", "1.16.8", "2.0.42"])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_each_problems_stack_gives_what_its_user_wanted(problem, version):
    assessment = stack_on(ROOT / "docs" / "problems" / f"{problem}.md", version)
    wanted = {workload.name: workload.expect for workload in assessment.plan.declaration.workloads}
    assert len(wanted) >= 2
    assert {row.title: set(row.placement.eligible) for row in assessment.placements if row.is_workload} == wanted
    assert not assessment.findings


@pytest.mark.parametrize("problem", PROBLEMS)
def test_each_problems_tasks_are_its_workloads(problem):
    page = ROOT / "docs" / "problems" / f"{problem}.md"
    for row in stack_on(page).placements:
        assert not row.is_workload or f"{row.line}\ndef {row.title}(" in page.read_text()


@pytest.mark.parametrize("page", ["README.md", "docs/stack-file.md", "docs/tasks.md", "docs/karpenter.md"])
def test_the_opening_examples_pass(page):
    assert not stack_on(ROOT / page).findings


def test_every_finding_has_an_entry():
    entries = {
        found for page in PAGES for found in re.findall(r"^\| `([a-z0-9-]+)` \|", page.read_text(), re.MULTILINE)
    }
    assert not SEVERITY_OF.keys() - entries


def test_every_key_is_described():
    rows = re.findall(r"^\|([^|]+)\|", (ROOT / "docs" / "stack-file.md").read_text(), re.MULTILINE)
    described = set(re.findall(r"`(\w+)`", " ".join(rows)))
    for section in (FleetSpec, ClusterSpec, PoolSpec, FlyteSpec, WorkloadSpec):
        assert not section.known_keys().keys() - described


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_the_readmes_output_is_real():
    (table,) = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert table in as_text(check_report(stack_on(ROOT / "README.md")))


def test_the_cost_pages_output_is_real():
    page = ROOT / "docs" / "costs.md"
    (tables,) = re.findall(r"```text\n(.*?)```", page.read_text(), re.DOTALL)
    assert tables in as_text(check_report(stack_on(page)))


def test_the_readmes_comment_is_from_a_real_run(tmp_path, monkeypatch):
    readme = (ROOT / "README.md").read_text()
    stack = re.search(r"```yaml\n(config:.*?)```", readme, re.DOTALL)[1]
    (tmp_path / "Pulumi.yaml").write_text("name: ml\n")
    (tmp_path / "Pulumi.prod.yaml").write_text(stack)
    git(tmp_path, "init", "--initial-branch", "main")
    commit(tmp_path)
    (tmp_path / "Pulumi.prod.yaml").write_text(stack.replace("l4-x4: {", "l4-x4: {min: 2, "))
    monkeypatch.chdir(tmp_path)
    comment = flyte_fleet("review", "--base", "main").output
    quoted = "\n".join(re.findall(r"^> ?(.*)", readme, re.MULTILINE))
    assert "Monthly cost" in quoted
    for part in quoted.split("\n\n"):
        assert f"\n{part}\n" in comment


def test_the_manuals_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    linked = {index.parent / path for path in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(index.parent.glob("**/*.md")) - {index} == linked
