"""Azure VM sizes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from flyte_fleet.clouds.catalogue import Catalogue
from flyte_fleet.hardware.machine import Machine

# Retired sizes stay in the table, so that a stack that has one still loads and can remove it.
_RETIRED = {r"Standard_NC\d+r?s_v3": "2025-09-30"}


class AzureCatalogue(Catalogue):
    table = Path(__file__).with_name("machines.csv")
    prefix = "standard_"
    size_pattern = r"(\d{1,4})"
    arm_pattern = r"standard_([a-z]+[\d-]+[a-z]*p|.*_gb\d00)"
    other_accelerators = {
        r"n.*_(mi\d+x?|v620|v710)(_|$)|nv\d+ah?s_v4": "AMD GPUs",
        r"np\d": "FPGAs",
        r"nm\d": "video transcoding cards",
    }

    def _read(self, row: Mapping[str, str]) -> Machine:
        retired = next((day for pattern, day in _RETIRED.items() if re.fullmatch(pattern, row["name"])), None)
        return replace(super()._read(row), retired=retired)
