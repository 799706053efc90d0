"""Files as people save them: the clean file's result, or a message that names the cause."""

import io
import sys

import pytest
import yaml

from flyte_fleet.documents.files import STANDARD_INPUT, parse_map, parse_values, read_text
from flyte_fleet.documents.pasted import pasted_artifacts
from flyte_fleet.documents.scalars import PULUMI
from flyte_fleet.findings import FleetError
from flyte_fleet.flyte.values import merge_values
from flyte_fleet.spec.stack import load_stack
from tests.support.fleets import fleet, write_stack

CLEAN = 'k8s:\n  nvidia.com/gpu: "1"\n  team: ml\n'
DATA = {"k8s": {"nvidia.com/gpu": "1", "team": "ml"}}
NBSP, LEFT, RIGHT = "\u00a0", "\u201c", "\u201d"
SLACK = "<http://nvidia.com/gpu|nvidia.com/gpu>"


def values(tmp_path, raw):
    (tmp_path / "v.yaml").write_bytes(raw if isinstance(raw, bytes) else raw.encode())
    return merge_values(*(layer.data for layer in parse_values(read_text(tmp_path / "v.yaml"), "v.yaml")))


def refusal(read, *arguments):
    with pytest.raises(FleetError) as caught:
        read(*arguments)
    return caught.value.findings[0]


@pytest.mark.parametrize(
    "raw",
    [
        CLEAN.encode("utf-8-sig"),
        f"\ufeff{CLEAN}".encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(": ", ":\t"),
        "".join(f"    {line}\n" for line in CLEAN.splitlines()),
        f"USER-SUPPLIED VALUES:\n{CLEAN}",
        f"COMPUTED VALUES:\r\n{CLEAN}".encode("utf-16"),
        '---\nk8s: {team: old, nvidia.com/gpu: "1"}\n---\n---\nk8s: {team: ml}\n...\n',
        'k8s:\n  <<: [&a {team: ml}, {team: later}, *a]\n  nvidia.com/gpu: "1"\n',
        '{\n\t"k8s": {"nvidia.com/gpu": "1", "team": "ml"}\n}',
    ],
)
def test_these_read_as_the_clean_file(tmp_path, raw):
    assert values(tmp_path, raw) == DATA


def test_helms_heading_over_no_values_is_no_values(tmp_path):
    assert values(tmp_path, "USER-SUPPLIED VALUES:\nnull\n") == {}


@pytest.mark.parametrize(
    ("raw", "line", "cause"),
    [
        (CLEAN.replace("  team", "\tteam"), 3, "tab"),
        (CLEAN.replace("team: ", f"team:{NBSP}") + "  more: 1\n", 3, "non-breaking space"),
        (f"a:\n  b: {LEFT}x: y{RIGHT}\n", 2, "curly quotes"),
        (f"```yaml\n{CLEAN}```\n", 1, "code fence"),
        (f"$ helm get values flyte\n{CLEAN}", 1, "the command"),
        (f"  a: 1\n{CLEAN}", 2, "indented less"),
        (f"{CLEAN}# caf\u00e9\n".encode("cp1252"), 4, "not UTF-8"),
        (CLEAN.encode("utf-16-le"), 1, "without a byte-order mark"),
        (CLEAN.encode("utf-32"), 1, "UTF-32"),
        (f"{CLEAN}\x1a", 4, "control character"),
        ("a: *gone\n", 1, "names no anchor"),
    ],
)
def test_these_are_refused_at_their_line_with_the_cause(tmp_path, raw, line, cause):
    found = refusal(values, tmp_path, raw)
    assert (found.where.line, cause in found.message) == (line, True)


PASTED = [
    (CLEAN.replace("  team", f"{NBSP}{NBSP}team"), 3, "non-breaking space", "team"),
    (CLEAN.replace("ml", "ml\u200b"), 3, "zero-width space", "ml"),
    (CLEAN.replace('"1"', f"{LEFT}1{RIGHT}"), 2, "curly quotes", "1"),
    (CLEAN.replace("nvidia.com/gpu", SLACK), 2, "Slack", "nvidia.com/gpu"),
]


@pytest.mark.parametrize(("text", "line", "cause", "meant"), PASTED)
def test_values_keep_what_helm_would_misread_and_it_can_be_found(text, line, cause, meant):
    (document,) = parse_values(text, "v.yaml")
    ((path, found, mended),) = pasted_artifacts(document)
    assert document.data != DATA
    assert (document.where(*path).line, cause in found, mended) == (line, True, meant)


@pytest.mark.parametrize(
    ("text", "line", "cause"), [case[:3] for case in PASTED] + [(f"{CLEAN}  team: x\n", 4, "twice")]
)
def test_a_stack_refuses_its_values_file_where_helm_would_misread_it(tmp_path, text, line, cause):
    (tmp_path / "v.yaml").write_text(text)
    found = refusal(load_stack, write_stack(tmp_path, fleet(flyte={"values_files": ["v.yaml"]})))
    assert (found.where.file, found.where.line, cause in found.message) == (str(tmp_path / "v.yaml"), line, True)


@pytest.mark.parametrize(
    ("text", "line", "cause"), [case[:3] for case in PASTED] + [(f"---\n---\n{CLEAN}", 3, "second")]
)
def test_a_stack_or_task_file_is_refused_where_pulumi_would_misread_it(text, line, cause):
    found = refusal(parse_map, text, "s.yaml", PULUMI)
    assert (found.where.line, cause in found.message) == (line, True)


def test_prose_is_left_alone_and_no_secret_is_shown():
    assert parse_map(f"note: the team{NBSP}calls it {LEFT}prod{RIGHT}\n", "s.yaml", PULUMI).data
    assert parse_map("icon: \U0001f469\u200d\U0001f4bb\n", "s.yaml", PULUMI).data
    for text in (
        f"db:\n  password: {LEFT}hunter2{RIGHT}\n",
        f"db:\n  password:{NBSP}hunter2\n",
        f"db: {{password:{NBSP}hunter2}}\n",
        f"env: [{{name: DB_PASSWORD, value: hunter2{NBSP}}}]\n",
    ):
        assert "hunter2" not in str(refusal(parse_map, text, "s.yaml", PULUMI))
        assert all("hunter2" not in meant for _, _, meant in pasted_artifacts(parse_values(text, "v.yaml")[0]))


def test_standard_input_is_read_once(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert read_text(STANDARD_INPUT) == CLEAN
    assert "only once" in refusal(read_text, STANDARD_INPUT).message


def test_a_password_typed_in_braces_is_not_shown_as_a_key():
    [document] = parse_values("password: {\u201chunter2\u201d}\nhost: \u201cdb\u201d\n", "values.yaml")
    assert [path for path, _, _ in pasted_artifacts(document)] == [("host",)]


@pytest.mark.parametrize(
    "text",
    [
        'db: {password: "x", options: }',
        "db: {password: x, options: , port: 1}",
        'db: {password: "x", options}',
        "secret: {secretName: a, optional: }",
        "secret: {optional: , secretName: a}",
        "secret: {secretName: a, optional}",
        "\u00e9: \U0001f469\r\ntoken: {a:   # none\r\n  }",
        "policy: {aws:SourceArn: , 'password:policy': strict}",
        "token:file:\n  path: a",
    ],
)
def test_a_key_without_a_value_is_read_beside_a_secret(text):
    assert parse_values(text, "v.yaml")[0].data == yaml.safe_load(text)


@pytest.mark.parametrize(
    "database",
    [
        "{password:hunter2: }",
        "{password:hunter2: rest}",
        "{password:hunter2: null, host: a}",
        "{password=hunter2: {}}",
        "{password hunter2}",
        "{password: a,hunter2}",
        "{password: {hunter2, a}}",
        "\n  password:hunter2: ",
    ],
)
def test_a_password_that_yaml_reads_as_a_key_is_refused_and_not_shown(database):
    found = str(refusal(parse_values, f"db: {database}", "v.yaml"))
    assert "password" in found
    assert "hunter2" not in found
