"""NVIDIA's cards, and the MIG profiles of each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from flyte_fleet.flyte.devices import find_device


@dataclass(frozen=True)
class Card:
    id: str
    # The name that a task uses. Cards that no SDK tells apart, such as the variants of the H100, share a model.
    model: str
    # The value of the accelerator label on nodes. It is flytekit's string for the model, if flytekit has one.
    device: str
    memory_gb: int
    # GKE's accelerator type, where Google offers the card.
    gke_type: str | None = None
    # For each MIG profile, how many slices of it fit on one card.
    partitions: Mapping[str, int] = field(default_factory=dict, compare=False)

    @property
    def accelerator(self) -> str:
        """Return the name with which a task asks for the card: its model, or its label if no SDK knows the model."""
        return self.model if find_device(self.model) else self.device


def _profiles(*names: str) -> dict[str, int]:
    """Return the six MIG profiles of a seven-slice card with their counts. Source: NVIDIA's MIG user guide."""
    return dict(zip(names, (7, 4, 3, 2, 1, 1), strict=True))


_40_GB = _profiles("1g.5gb", "1g.10gb", "2g.10gb", "3g.20gb", "4g.20gb", "7g.40gb")
_80_GB = _profiles("1g.10gb", "1g.20gb", "2g.20gb", "3g.40gb", "4g.40gb", "7g.80gb")
_94_GB = _profiles("1g.12gb", "1g.24gb", "2g.24gb", "3g.47gb", "4g.47gb", "7g.94gb")
_141_GB = _profiles("1g.18gb", "1g.35gb", "2g.35gb", "3g.71gb", "4g.71gb", "7g.141gb")
_180_GB = _profiles("1g.23gb", "1g.45gb", "2g.45gb", "3g.90gb", "4g.90gb", "7g.180gb")
_96_GB = {"1g.24gb": 4, "2g.48gb": 2, "4g.96gb": 1}

CARDS = {
    card.id: card
    for card in (
        Card("P4", "P4", "nvidia-tesla-p4", 8, "nvidia-tesla-p4"),
        Card("P100", "P100", "nvidia-tesla-p100", 16, "nvidia-tesla-p100"),
        Card("V100", "V100", "nvidia-tesla-v100", 16, "nvidia-tesla-v100"),
        Card("V100_32GB", "V100", "nvidia-tesla-v100", 32),
        Card("T4", "T4", "nvidia-tesla-t4", 16, "nvidia-tesla-t4"),
        Card("T4G", "T4G", "nvidia-t4g", 16),
        Card("A10", "A10", "nvidia-a10", 24),
        # Azure sells a sixth, a third and half of an A10, each seen as one GPU. A task that names the A10 gets none.
        Card("A10_4Q", "A10_4Q", "nvidia-a10-4q", 4),
        Card("A10_8Q", "A10_8Q", "nvidia-a10-8q", 8),
        Card("A10_12Q", "A10_12Q", "nvidia-a10-12q", 12),
        Card("A10G", "A10G", "nvidia-a10g", 24),
        Card("L4", "L4", "nvidia-l4", 24, "nvidia-l4"),
        Card("L40S", "L40S", "nvidia-l40s", 48),
        Card("RTX_PRO_6000", "RTX_PRO_6000", "nvidia-rtx-pro-6000", 96, "nvidia-rtx-pro-6000", _96_GB),
        Card("A100", "A100", "nvidia-tesla-a100", 40, "nvidia-tesla-a100", _40_GB),
        Card("A100_80GB", "A100_80GB", "nvidia-a100-80gb", 80, "nvidia-a100-80gb", _80_GB),
        Card("H100", "H100", "nvidia-h100", 80, "nvidia-h100-80gb", _80_GB),
        Card("H100_MEGA", "H100", "nvidia-h100", 80, "nvidia-h100-mega-80gb", _80_GB),
        Card("H100_NVL", "H100", "nvidia-h100", 94, None, _94_GB),
        Card("H200", "H200", "nvidia-h200", 141, "nvidia-h200-141gb", _141_GB),
        Card("B200", "B200", "nvidia-b200", 180, "nvidia-b200", _180_GB),
    )
}

_OTHER_SPELLINGS = {"A100_80G": "A100_80GB", "A100 80G": "A100_80GB", "A100_40GB": "A100", "nvidia-tesla-h100": "H100"}
_BY_NAME = {
    name.upper(): card
    for card in reversed(CARDS.values())
    for name in (card.id, card.device, card.gke_type)
    if name is not None
} | {name.upper(): CARDS[card_id] for name, card_id in _OTHER_SPELLINGS.items()}


def find_card(name: str) -> Card | None:
    """Return the card with this name in either SDK, on a node label or on GKE, ignoring case."""
    return _BY_NAME.get(name.upper())
