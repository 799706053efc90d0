"""`make snapshots`: record what `render` writes and which URNs Pulumi gets, for each shipped stack."""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

import yaml
from typer.testing import CliRunner

from flyte_fleet.commands.main import app
from tests.support.mocked import run_mocked

FOLDER = Path(__file__).parent
ROOT = FOLDER.parents[1]
STACKS = sorted(path.stem.removeprefix("Pulumi.") for path in ROOT.glob("stacks/Pulumi.*.yaml"))


def snapshot(stack):
    """Return the text of each of the stack's snapshot files, by file name."""
    with chdir(ROOT), tempfile.TemporaryDirectory() as out:
        result = CliRunner().invoke(app, ["render", stack, "--out", out])
        assert result.exit_code == 0, result.output
        return {path.name: path.read_text() for path in Path(out).iterdir()} | {"urns.txt": _urns(stack)}


def _urns(stack):
    """Each line is a URN without its stack and project: the types from the fleet down, and the name."""
    written = yaml.safe_load((ROOT / "stacks" / f"Pulumi.{stack}.yaml").read_text())["config"]
    config = {key: value if isinstance(value, str) else json.dumps(value) for key, value in written.items()}
    resources = run_mocked(config=config).resources
    # The mocks' own URNs hold only the nearest parent's type.
    parents = {(each.type, each.name): each.request.parent for each in resources}

    def types(type_, name):
        *_, parent_types, parent_name = ["", "", *parents[type_, name].split("::", 3)]
        parent = (parent_types.rpartition("$")[2], parent_name)
        return f"{types(*parent)}${type_}" if parent in parents else type_

    return "".join(sorted(f"{types(each.type, each.name)}::{each.name}\n" for each in resources))


if __name__ == "__main__":
    for each in STACKS:
        (FOLDER / each).mkdir(exist_ok=True)
        for name, text in snapshot(each).items():
            (FOLDER / each / name).write_text(text)
