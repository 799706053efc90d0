"""Secrets under keys that do not say so."""

import pytest

from tests.commands.doctor.support import Install, binary, config, gke, template

SECRET = "hunter2xyz"


@pytest.mark.parametrize("version", ["1.13.2", "1.16.8"])
@pytest.mark.parametrize(
    "annotations",
    [
        {"example.com/db": f"postgres://flyte:{SECRET}@db/flyte"},
        {"example.com/auth-key": SECRET},
        {"example.com/hook": f"https://example.com/?token={SECRET}"},
    ],
)
def test_annotations(tmp_path, version, annotations):
    values = binary(config({"default-annotations": annotations}))
    install = Install(tmp_path, values, [gke("cpu")], {"cpu": 1}, version=version)
    for command in ("doctor", "explain"):
        result = install.run(command)
        assert result.exit_code == (version == "1.13.2")
        assert SECRET not in result.output


def test_a_pod_templates_variables_and_arguments(tmp_path):
    container = {"name": "default", "image": "x", "env": [{"name": "DB", "value": SECRET}], "args": ["-p", SECRET]}
    values = binary(config({"default-pod-template-name": "base"}))
    install = Install(tmp_path, values, [gke("cpu")], {"cpu": 1}, [template("base", containers=[container])])
    report = install.report("explain")
    assert {"name": "DB", "value": "<secret>"} in report["pod"]["spec"]["containers"][0]["env"]
    assert SECRET not in str(report)
