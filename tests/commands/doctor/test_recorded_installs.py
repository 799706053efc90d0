"""The recorded installs, in each layout of the values."""

import pytest

from tests.commands.doctor.support import LAYOUTS, RECORDED, errors, raised, recorded

# The finding that has to come first, and the line of values.yaml at which it points.
ROOT_CAUSES = {
    "boolean-selector": ("boolean-as-number", 8),
    "built-in-limits-trim": ("limit-trims-task", 2),
    "dotted-annotation": ("config-rejected", 7),
    "h100-name-on-gke": ("accelerator-name", 7),
    "limits-look-removed": ("limit-rejects-task", 4),
    "problem-1-default-selector": ("selector-on-every-pod", 11),
    "problem-2-dedicated-taint": ("taint-not-tolerated", 7),
    "problem-2-gpu-not-advertised": ("gpu-not-advertised", None),
    "problem-3-label-key": ("accelerator-label-key", 2),
    "problem-4-duplicate-key": ("entry-overwritten", 10),
    "problem-5-after-the-advice": ("selector-on-every-pod", 13),
    "problem-5-resource-name": ("resource-name", 11),
    "taint-on-every-worker": ("taint-not-tolerated", 2),
}
NAMES = sorted(folder.name for folder in RECORDED.iterdir() if folder.is_dir())
# Its fix is on the node, and test_nodes.py follows it there.
FIXABLE = [name for name in ROOT_CAUSES if name != "problem-2-gpu-not-advertised"]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_the_recorded_nodes_and_cause(name, layout, tmp_path):
    install, expected = recorded(name, tmp_path, layout)
    report, explained = install.report(), install.report("explain")
    assert report["eligible"] == explained["eligible"] == expected["eligible"]
    assert (explained["rejected"] or {}).get("stage") == expected.get("rejected")
    if expected["cause"] is None:
        assert raised(report["findings"]) == raised(explained["findings"]) == []
        return
    assert errors(report["findings"])[0] == errors(explained["findings"])[0] == ROOT_CAUSES[name][0]
    said = " ".join(found["message"] + found["fix"] for found in report["findings"] if found["id"] != "cannot-see")
    assert [word for word in expected["mentions"] if word not in said] == []


@pytest.mark.parametrize("name", NAMES)
def test_the_place_and_the_exit_status(name, tmp_path):
    install, expected = recorded(name, tmp_path)
    assert install.run("doctor").exit_code == (1 if expected["cause"] else 0)
    assert install.run("explain").exit_code == (0 if expected["eligible"] else 1)
    if line := ROOT_CAUSES.get(name, ("", None))[1]:
        assert f"values.yaml:{line} " in install.findings()[0]["where"]


@pytest.mark.parametrize("layout", ["flyte-binary", "flyte-core", "List"])
@pytest.mark.parametrize("name", FIXABLE)
@pytest.mark.slow
def test_each_fix_ends_its_finding(name, layout, tmp_path):
    findings = [found for found in recorded(name, tmp_path, layout)[0].findings() if "\n" in found["fix"]]
    assert findings
    for found in findings:
        install, _ = recorded(name, tmp_path, layout)
        install.apply(found)
        left = [other for other in install.findings() if other["severity"] == found["severity"]]
        assert found["message"] not in [other["message"] for other in left]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", FIXABLE)
@pytest.mark.slow
def test_the_fixes_of_one_report_make_the_task_run(name, layout, tmp_path):
    """Each snippet is given as one more --values, as it would be to Helm."""
    install, _ = recorded(name, tmp_path, layout)
    for found in install.findings():
        snippet = found["fix"].partition("\n")[2]
        if snippet.startswith(("kubectl", "@task")):
            install.apply(found)
        elif snippet:
            install.more_values.append(snippet)
    report = install.report()
    assert errors(report["findings"]) == []
    assert report["eligible"]


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith(("problem", "taint", "boolean", "dotted"))])
def test_the_cause_is_found_without_a_task(name, tmp_path):
    install, _ = recorded(name, tmp_path)
    install.task = None
    # Nothing shows that any task names its accelerator, so that one is a warning.
    wanted = "accelerator-unreachable" if name == "problem-3-label-key" else ROOT_CAUSES[name][0]
    assert wanted in raised(install.findings())


def test_the_config_alone(tmp_path):
    install, _ = recorded("problem-5-resource-name", tmp_path)
    install.nodes = install.task = None
    findings = install.findings()
    assert raised(findings) == [
        "resource-name",
        "key-ignored",
        "key-ignored",
        "option-without-effect",
        "built-in-limits",
    ]
    assert any("no nodes were given" in found["message"] for found in findings)
