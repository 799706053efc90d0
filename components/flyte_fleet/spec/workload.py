"""The keys of a workload, which are also those of a task file."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.taints import Toleration
from flyte_fleet.spec.fields import Count, LabelKey, LabelValue, OneOrMany, QuantityText, ScalarText, SpecModel, Text


class TolerationSpec(SpecModel):
    key: str = ""
    operator: Literal["", "Equal", "Exists"] = ""
    value: ScalarText = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    seconds: int | None = Field(None, alias="tolerationSeconds")

    def toleration(self) -> Toleration:
        return Toleration(self.key, self.operator, self.value, self.effect, self.seconds)

    @model_validator(mode="after")
    def _is_valid(self) -> Self:
        if problem := self.toleration().problem():
            raise ValueError(problem)
        return self


class ResourcesSpec(SpecModel):
    gpus: Count | None = None
    cpu: QuantityText | None = None
    memory: QuantityText | None = None
    ephemeral_storage: QuantityText | None = None

    def resources(self) -> TaskResources:
        return TaskResources(self.gpus, self.cpu, self.memory, self.ephemeral_storage)


class WorkloadSpec(ResourcesSpec):
    limits: ResourcesSpec = Field(default_factory=ResourcesSpec, description="The task's limits.")
    accelerator: Text | None = Field(None, description="Either SDK's name, such as L4, or a device of your own.")
    partition: Text | None = Field(None, description="A MIG profile, or unpartitioned.")
    interruptible: bool = Field(False, description="As the task runs.")
    pod_template_name: Text | None = Field(None, description="A PodTemplate, such as a pool's name.")
    node_selector: dict[LabelKey, LabelValue] = Field({}, description="Of an inline pod template.")
    tolerations: Annotated[list[TolerationSpec], OneOrMany] = Field([], description="Of an inline pod template.")
    expect: Annotated[list[ScalarText], OneOrMany] | None = Field(
        None, description="The exact set of pools that may run it."
    )

    def task(self) -> Task:
        return Task(
            requests=self.resources(),
            limits=self.limits.resources(),
            accelerator=self.accelerator,
            partition=self.partition and self.partition.lower(),
            interruptible=self.interruptible,
            pod_template_name=self.pod_template_name,
            node_selector=dict(sorted(self.node_selector.items())),
            tolerations=tuple(spec.toleration() for spec in self.tolerations),
        )
