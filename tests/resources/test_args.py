"""The types of `Fleet`'s arguments: that they follow the model, and what mypy makes of them."""

import ast
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import get_type_hints

import pytest

import flyte_fleet
from flyte_fleet.resources import args
from flyte_fleet.spec.model import FleetSpec
from scripts.generate import args_source
from tests.support.mocked import run_mocked

ROOT = Path(__file__).parents[2]
SOURCE = Path(args.__file__).read_text()

CORRECT = """\
import pulumi
from flyte_fleet import ClusterArgs, Finding, Fleet, FleetArgs, FleetError, FlyteArgs, PoolArgs, WorkloadArgs

cluster: ClusterArgs = {"kind": "gke", "version": "1.36", "name": pulumi.Output.secret("ml")}
flyte: FlyteArgs = {"version": "1.16.8", "plugins": ["ray"], "secret_values": {"a": pulumi.Output.secret("b")}}
pool: PoolArgs = {"machine": ["a", "b"], "max": 2, "taints": ["a=b:NoSchedule"], "subnets": ["a"]}
task: WorkloadArgs = {"cpu": 0.5, "limits": {"memory": "1Gi"}, "tolerations": [{"key": "a", "operator": "Exists"}]}
Fleet("f")
Fleet("f", {"cluster": cluster, "flyte": flyte, "pools": {"a": pool, "b": {"max": 1}}, "workloads": {"t": task}})
edited = Fleet.config()
edited["cluster"]["name"] = pulumi.Output.secret("ml")
edited["pools"]["more"] = {"machine": "a", "max": 1}
Fleet("f", edited)
Fleet("f", edited if edited["pools"] else None, pulumi.ResourceOptions())
Fleet("f", opts=pulumi.ResourceOptions())
findings: tuple[Finding, ...] = FleetError([]).findings
"""
# Each is wrong in one place, which mypy must name.
MISTAKES = {
    "mxa": '{"cluster": cluster, "flyte": flyte, "pools": {"a": {"mxa": 1}}}',
    "workload": '{"cluster": cluster, "flyte": flyte, "pools": {}, "workload": {}}',
    "max": '{"cluster": cluster, "flyte": flyte, "pools": {"a": {"max": "many"}}}',
    "disk_gb": '{"cluster": cluster, "flyte": flyte, "pools": {"a": {"disk_gb": b"200"}}}',
    "machine": '{"cluster": cluster, "flyte": flyte, "pools": {"a": {"machine": pulumi.Output.secret("a")}}}',
    "kind": '{"cluster": {"kind": "gkee", "version": "1.36"}, "flyte": flyte, "pools": {}}',
    "version": '{"cluster": {"kind": "gke"}, "flyte": flyte, "pools": {}}',
    "flyte": '{"cluster": cluster, "pools": {}}',
}


def test_the_file_is_what_the_model_generates():
    assert args_source() == SOURCE, "Run `python -m scripts.generate`."


def test_each_type_is_exported_and_each_key_has_a_docstring_for_editors():
    classes = [node for node in ast.parse(SOURCE).body if isinstance(node, ast.ClassDef)]
    assert {node.name for node in classes} == {name for name in flyte_fleet.__all__ if name.endswith("Args")}
    described = [
        after.value.value
        for node in classes
        for key, after in pairwise([*node.body, None])
        if isinstance(key, ast.AnnAssign)
    ]
    assert len(described) == sum(len(model.known_keys()) for model in (FleetSpec, *FleetSpec.nested_models()))
    assert all(text.rstrip().endswith(".") for text in described)


def test_the_types_hold_at_run_time():
    assert args.FleetArgs.__required_keys__ == {"cluster", "pools", "flyte"}
    assert args.ClusterArgs.__required_keys__ == {"kind", "version"}
    assert args.PoolArgs.__required_keys__ == set()
    assert get_type_hints(args.ShapeArgs) == {"cpu": str | float, "memory": str, "gpus": int, "accelerator": str}
    assert (args.PoolArgs.__annotations__["disk_gb"], args.PoolArgs.__annotations__["spot"]) == (int, bool)


@pytest.mark.slow
def test_mypy_refuses_each_mistake_and_nothing_else(tmp_path):
    # mypy names the key only where the dict is annotated. In a call, it says that the argument does not fit.
    wrong = {f'Fleet("f", {given})': "FleetArgs" for given in MISTAKES.values()}
    wrong |= {f"bad_{key}: FleetArgs = {given}": f'"{key}"' for key, given in MISTAKES.items()}
    (tmp_path / "program.py").write_text(CORRECT + "\n".join(wrong))
    done = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "program.py"], cwd=ROOT, capture_output=True, text=True
    )

    reported = dict(re.findall(r"program\.py:(\d+): error: (.*)", done.stdout))
    expected = {str(number): word for number, word in enumerate(wrong.values(), CORRECT.count("\n") + 1)}
    assert reported.keys() == expected.keys(), done.stdout + done.stderr
    assert all(word in reported[number] for number, word in expected.items()), done.stdout


def test_the_manuals_example_makes_its_pools():
    example = re.search(r"```python\n(.*?)fleet = Fleet", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)[1]
    names = {}
    exec(example, names)

    mocked = run_mocked(names["args"])

    assert (sorted(mocked.pools), mocked.warnings) == (["cpu", "l4"], [])
