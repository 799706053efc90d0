"""Seeded searches for a traceback in the readers and parsers, and for data that a round trip changes."""

import copy
import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flyte_fleet.documents.dump import dump
from flyte_fleet.documents.files import parse_values, read_text
from flyte_fleet.documents.parse import parse_documents
from flyte_fleet.documents.pasted import pasted_artifacts
from flyte_fleet.documents.scalars import HELM, PULUMI
from flyte_fleet.findings import FleetError
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.taints import Taint
from flyte_fleet.live.install import read_task
from flyte_fleet.live.listings import read_manifests, read_nodes, read_pod
from flyte_fleet.spec.stack import load_stack
from tests.commands.adopt.support import node, run
from tests.support.fleets import fleet, write_stack

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)

WORDS = [
    "yes",
    "n",
    "1.30",
    "0o7",
    "1e3",
    "010",
    "~",
    "<<",
    "=",
    "1:30",
    "2024-01-02",
    "",
    " ",
    "a\n",
    "\x85",
    "-1",
    "16GB",
]
TEXT = st.text(st.characters(codec="utf-8"), max_size=12) | st.sampled_from(WORDS)
SCALARS = (
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False) | TEXT
)
DATA = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3), max_leaves=8
)
PIECES = [
    *"{}[]:,-?|>\"'#\t\n\r\u00a0\u201c\ufeff\0",
    ": ",
    "- ",
    "\n  ",
    "---\n",
    "&a ",
    "*a ",
    "<<: ",
    "!!int ",
    "%YAML ",
    "items",
    "kind: Node",
    "metadata",
    '{"items": [',
    '"a"',
    "1",
]
SOURCE = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def read_values(path):
    return [list(pasted_artifacts(layer)) for layer in parse_values(read_text(path), path.name)]


@seeded
@given(raw=st.binary(max_size=40) | st.builds(str.encode, SOURCE, st.sampled_from(["utf-8", "utf-16"])))
def test_any_bytes_are_read_or_refused_with_their_file(tmp_path, raw):
    path = tmp_path / "in.yaml"
    path.write_bytes(raw)
    for read in (read_values, load_stack, read_nodes, read_manifests, read_pod, lambda path: read_task(path, {})):
        try:
            read(path)
        except FleetError as error:
            files = {found.where.file for found in error.findings}
        else:
            continue
        assert files <= {str(path), path.name}


@seeded
@given(data=st.dictionaries(TEXT, DATA, max_size=4))
@pytest.mark.parametrize("dialect", [HELM, PULUMI], ids=["helm", "pulumi"])
def test_what_is_dumped_is_read_back(dialect, data):
    assert parse_documents(dump(data), None, dialect)[0].data == data


def paths(data, path=()):
    for step, item in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield (*path, step)
        yield from paths(item, (*path, step))


def spoilt(draw, original):
    """A copy with one value replaced."""
    parent = data = copy.deepcopy(original)
    *above, last = draw(st.sampled_from(list(paths(original))))
    for step in above:
        parent = parent[step]
    parent[last] = draw(DATA)
    return data


@seeded
@given(data=st.data(), write=st.sampled_from([json.dumps, dump]))
@pytest.mark.slow
def test_a_node_with_any_one_value_is_imported_and_compared_or_refused(tmp_path, data, write):
    made = node(
        "gke", "p", "n1-standard-8", 0, {"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"}, ["a=b"], gpus=1
    )
    (tmp_path / "nodes").write_text(write(spoilt(data.draw, made)))
    stack = write_stack(tmp_path, fleet(pools={"p": {"existing": "p", "machine": "n1-standard-8"}}))
    for command in (("import",), ("check", stack)):
        result = run(*command, "--nodes", tmp_path / "nodes")
        assert result.exit_code != 2 or "bad-input" in result.stderr


@seeded
@given(text=TEXT | st.from_regex(r"[-+]?[0-9.]{0,45}([eE][-+]?[0-9]{1,3}|[a-zA-Z]{0,3})", fullmatch=True) | DATA)
def test_a_quantity_is_refused_or_keeps_its_size_when_printed(text):
    quantity = None
    with suppress(ValueError):
        quantity = Quantity.parse(text)
    if quantity is not None and abs(quantity.units) < 2**63:
        assert Quantity.parse(str(quantity)) == quantity


@seeded
@given(
    text=st.lists(TEXT | st.sampled_from(["a", "b.io/c", "=", ":", ":NoSchedule", ":NoExecute"]), max_size=5).map(
        "".join
    )
)
def test_a_taint_is_refused_or_survives_printing(text):
    taint = None
    with suppress(ValueError):
        taint = Taint.parse(text)
    assert taint is None or Taint.parse(str(taint)) == taint
