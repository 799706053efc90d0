"""The stack file that `import` writes."""

from __future__ import annotations

from textwrap import indent

from flyte_fleet.commands.adopt.importer import Imported
from flyte_fleet.documents.dump import dump
from flyte_fleet.spec.stack import NAMESPACE

_HEADER = """\
# Written by `flyte-fleet import`. The pools marked `existing` are never changed.
# Next: `flyte-fleet check` on this file, with --nodes.
"""
_NEEDED_TO_DEPLOY = {"aks": "cluster.name and cluster.resource_group"}
_ASSUMED = "  # ASSUMED: correct it"


def stack_text(imported: Imported) -> str:
    config = imported.config
    needed = _NEEDED_TO_DEPLOY.get(config["cluster"]["kind"], "cluster.name")
    comments = {"deploy": f"# Exports only. To apply the manifests or make pools, add {needed}, and write `pools`.\n"}
    sections = []
    for name, section in config.items():
        lines = dump({f"{NAMESPACE}:{name}": section}).splitlines()
        if f"{name}.version" in imported.assumed:
            lines = [line + _ASSUMED if line.startswith("  version: ") else line for line in lines]
        sections.append(comments.get(name, "") + "\n".join(lines) + "\n")
    return f"{_HEADER}config:\n{indent(''.join(sections), '  ')}"
