"""Past each stated limit, every reader refuses. scripts/bench_listing.py measures how fast."""

import io
import re
import sys
from pathlib import Path

import pytest

from flyte_fleet.documents import limits, parse
from flyte_fleet.documents.files import STANDARD_INPUT, parse_values, read_text
from flyte_fleet.documents.scalars import HELM
from flyte_fleet.findings import FleetError
from flyte_fleet.live.listings import read_manifests, read_nodes, read_pod
from flyte_fleet.spec.stack import load_stack


def read_values(path):
    return parse_values(read_text(path), path.name)


READERS = [read_values, load_stack, read_nodes, read_manifests, read_pod]
BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
DEEP = 10_000


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("text", "says"),
    [
        (BOMB, "aliases expand"),
        ("a:\n" + "- " * DEEP + "x", "nested more than"),
        ("a: " + "[" * DEEP + "]" * DEEP, "nested more than"),
        ("metadata:\n  managedFields: " + "[" * DEEP + "]" * DEEP, "nested more than"),
        ('{"a":' * DEEP + "1" + "}" * DEEP, "nested more than"),
        ('{"items": [' + "[" * DEEP + "]" * DEEP + "]}", "nested more than"),
    ],
    ids=["aliases", "block", "flow", "unread", "json", "json-item"],
)
def test_bombs_and_nesting_are_refused(tmp_path, read, text, says):
    (tmp_path / "in.yaml").write_text(text)
    with pytest.raises(FleetError, match=says):
        read(tmp_path / "in.yaml")


@pytest.mark.parametrize("read", READERS)
def test_an_oversized_file_is_refused(tmp_path, read):
    with (tmp_path / "in.yaml").open("wb") as file:
        file.truncate(limits.MAX_LISTING_BYTES + 1)
    with pytest.raises(FleetError, match="larger than the limit"):
        read(tmp_path / "in.yaml")


def test_oversized_standard_input_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"#" * (limits.MAX_FILE_BYTES + 1))))
    with pytest.raises(FleetError, match="larger than the limit"):
        read_text(STANDARD_INPUT)


def test_the_limits_hold_over_all_the_documents_of_a_file():
    small_bomb = "".join(BOMB.splitlines(keepends=True)[:5])
    assert parse_values(small_bomb, "v")
    with pytest.raises(FleetError, match="aliases expand"):
        parse_values("---\n".join([small_bomb] * 10), "v")
    with pytest.raises(FleetError, match="200,000 values"):
        parse_values(f"---\na: [{'1,' * 1_000}]\n" * 201, "v")


def test_one_object_of_a_listing_has_a_limit(tmp_path):
    (tmp_path / "in.json").write_text('{"items": [{"a": "' + "x" * 3 * limits.MAX_OBJECT_CHARACTERS + '"}]}')
    with pytest.raises(FleetError, match="this object is larger"):
        read_nodes(tmp_path / "in.json")


def test_the_manual_states_each_limit():
    manual = (Path(__file__).parents[2] / "docs" / "files.md").read_text()
    stated = set(re.findall(r"[0-9]+(?:,[0-9]+)*(?: MiB)?", manual))
    for name, limit in vars(limits).items():
        if name.startswith("MAX_"):
            assert (f"{limit // 2**20} MiB" if limit % 2**20 == 0 else f"{limit:,}") in stated, name


@pytest.mark.parametrize("entry", ["- {0:06}x\n", "k{0}: x\n"])
def test_counting_ahead_allows_as_many_values_as_building_does(monkeypatch, entry):
    monkeypatch.setattr(parse, "MAX_VALUES", 100)

    def read(count):
        return parse.parse_documents("".join(map(entry.format, range(count))), "v", HELM)

    assert len(read(99)[0].data) == 99
    monkeypatch.setattr(parse, "Builder", None)
    with pytest.raises(FleetError, match="limit of 100 values"):
        read(100)
