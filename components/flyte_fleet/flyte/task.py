"""A task as its author wrote it, and the ways in which Flyte can refuse one."""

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
    """None is a resource that the task does not mention, which Flyte tells apart from zero."""

    gpus: int | None = None
    cpu: Quantity | None = None
    memory: Quantity | None = None
    ephemeral_storage: Quantity | None = None


@dataclass(frozen=True)
class Task:
    requests: TaskResources = TaskResources()
    limits: TaskResources = TaskResources()
    # Either SDK's name in any case, or a device of the user's own.
    accelerator: str | None = None
    # A MIG profile, or UNPARTITIONED.
    partition: str | None = None
    interruptible: bool = False
    pod_template_name: str | None = None
    # Either of these makes it a task with an inline pod template.
    node_selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


class Rejected(Exception):
    """No pod comes of the task. `path` is the key at fault, where the cause is in the values."""

    def __init__(self, stage: Stage, message: str, path: KeyPath = (), *, is_over_platform_limit: bool = False) -> None:
        super().__init__(message)
        self.stage = stage
        self.message = message
        self.path = path
        # The task asks for more than `task_resources.limits` allows.
        self.is_over_platform_limit = is_over_platform_limit
