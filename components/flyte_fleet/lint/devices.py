"""Check Flyte 2's `accelerator-devices`, which maps the name that an SDK sends to the value of a node label."""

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
# For these NVIDIA GPUs, the name that an SDK sends matches a label only through the built-in table.
_MAPPED_BY_DEFAULT = ("H100", "H200", "B200")


def _looked_up(name: str) -> list[str]:
    return [sent.upper() for sent in sent_spellings(name)] if find_device(name) else [name.upper()]


def device_table_edits(config: FlyteConfig, labels: Mapping[str, str]) -> Edits:
    """Return an edit that adds these names. Setting the option replaces the built-in table, so its entries are kept."""
    own = {} if config.accelerator_devices == BUILT_IN_DEVICES else config.accelerator_devices
    table = {name: BUILT_IN_DEVICES[name] for name in _MAPPED_BY_DEFAULT}
    for name, label in (*own.items(), *labels.items()):
        table |= dict.fromkeys(_looked_up(name), label)
    return {OPTION: [{name: label} for name, label in table.items()]}


def device_problems(written: WrittenConfig, config: FlyteConfig, tables: bool = True) -> Iterator[Problem]:
    """Yield the problems in the device options. `tables` is false if the fleet has rewritten `accelerator-devices`."""
    table = config.accelerator_devices if tables and written.find(*OPTION) and config.version.major > 1 else {}
    unused = [
        name
        for name, label in table.items()
        if name not in _looked_up(name) and _label_for(name, table) != label and BUILT_IN_DEVICES.get(name) != label
    ]
    if unused:
        message = (
            f"no task matches {listed(unused)} in accelerator-devices. Flyte looks up the name that the SDK sends "
            f"in upper case, such as {_looked_up(unused[0])[0]}, and it lower-cases the keys of a map"
        )
        advice = "Write a list of one-key maps, with the upper-case names as keys."
        yield Problem("device-key-unused", message, advice, written.where(*OPTION), device_table_edits(config, {}))
    option = (*K8S, "accelerator-device-classes")
    lost = [name for name in BUILT_IN_CLASSES if name not in config.device_classes and name != "NVIDIA_GPU"]
    if config.version.major > 1 and lost:
        message = (
            f"accelerator-device-classes replaces all the built-in classes, so tasks that use {listed(lost)} now ask "
            f"for {config.gpu.resource_name}"
        )
        yield Problem("built-ins-replaced", message, "Add each class that your tasks use.", written.where(*option))


def _label_for(name: str, table: Mapping[str, str]) -> str:
    sent = sent_spellings(name)[0]
    return table.get(sent.upper(), sent)
