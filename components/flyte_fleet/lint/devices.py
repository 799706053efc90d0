"""Flyte 2's `accelerator-devices`, the table from what an SDK sends to the value of the node's label."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from flyte_fleet.findings import listed
from flyte_fleet.flyte.config import FlyteConfig
from flyte_fleet.flyte.devices import BUILT_IN_CLASSES, BUILT_IN_DEVICES, find_device
from flyte_fleet.flyte.options import K8S
from flyte_fleet.flyte.sdk import sent_spellings
from flyte_fleet.flyte.written import Edits, WrittenConfig
from flyte_fleet.lint.problem import Problem

OPTION = (*K8S, "accelerator-devices")
# The NVIDIA cards that an SDK sends by a name which only the built-in table turns into a label.
_MAPPED_BY_DEFAULT = ("H100", "H200", "B200")


def _looked_up(name: str) -> list[str]:
    return [sent.upper() for sent in sent_spellings(name)] if find_device(name) else [name.upper()]


def device_table_edits(config: FlyteConfig, labels: Mapping[str, str]) -> Edits:
    """The table with these names added. Any value replaces the built-in one, so what is needed of that is repeated."""
    own = {} if config.accelerator_devices == BUILT_IN_DEVICES else config.accelerator_devices
    table = {name: BUILT_IN_DEVICES[name] for name in _MAPPED_BY_DEFAULT}
    for name, label in (*own.items(), *labels.items()):
        table |= dict.fromkeys(_looked_up(name), label)
    return {OPTION: [{name: label} for name, label in table.items()]}


def device_problems(written: WrittenConfig, config: FlyteConfig, tables: bool = True) -> Iterator[Problem]:
    """`tables` is false where the fleet has rewritten `accelerator-devices`."""
    table = config.accelerator_devices if tables and written.find(*OPTION) and config.version.major > 1 else {}
    unused = [
        name
        for name, label in table.items()
        if name not in _looked_up(name) and _label_for(name, table) != label and BUILT_IN_DEVICES.get(name) != label
    ]
    if unused:
        message = (
            f"no task matches {listed(unused)} in accelerator-devices: Flyte looks up what the SDK sends, in upper "
            f"case, such as {_looked_up(unused[0])[0]}, and only a list keeps the case of its keys"
        )
        advice = "Write a list of one-key maps, keyed by what is sent."
        yield Problem("device-key-unused", message, advice, written.where(*OPTION), device_table_edits(config, {}))
    option = (*K8S, "accelerator-device-classes")
    lost = [name for name in BUILT_IN_CLASSES if name not in config.device_classes and name != "NVIDIA_GPU"]
    if config.version.major > 1 and lost:
        message = f"this replaces all the built-in classes, so {listed(lost)} now ask for {config.gpu.resource_name}"
        yield Problem("built-ins-replaced", message, "Repeat each class that tasks use.", written.where(*option))


def _label_for(name: str, table: Mapping[str, str]) -> str:
    sent = sent_spellings(name)[0]
    return table.get(sent.upper(), sent)
