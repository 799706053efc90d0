"""A task as its author wrote it, and the error for a task that Flyte refuses."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from flyte_fleet.findings import KeyPath
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.taints import Toleration

Stage = Literal["config", "sdk", "registration", "launch"]
UNPARTITIONED = "unpartitioned"


@dataclass(frozen=True)
class TaskResources:
    """A task's requests or limits. None means not set, which Flyte treats differently from zero."""

    gpus: int | None = None
    cpu: Quantity | None = None
    memory: Quantity | None = None
    ephemeral_storage: Quantity | None = None


@dataclass(frozen=True)
class Task:
    requests: TaskResources = TaskResources()
    limits: TaskResources = TaskResources()
    # A name from either SDK, in any case, or a custom device name.
    accelerator: str | None = None
    # A MIG profile, or UNPARTITIONED.
    partition: str | None = None
    interruptible: bool = False
    pod_template_name: str | None = None
    # Setting either of these gives the task an inline pod template.
    node_selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


class Rejected(Exception):
    """Flyte creates no pod for the task. If the cause is in the values, `path` is the key at fault."""

    def __init__(self, stage: Stage, message: str, path: KeyPath = (), *, is_over_platform_limit: bool = False) -> None:
        super().__init__(message)
        self.stage = stage
        self.message = message
        self.path = path
        # The task asks for more than `task_resources.limits` allows.
        self.is_over_platform_limit = is_over_platform_limit
