from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.placement.placer import AdmittedPod, DeniedPod, Placer, RejectedTask
from tests.support.fleets import assessed, fleet

ONE_GPU = Task(TaskResources(gpus=1))


def place(task, **stack):
    return Placer(assessed(fleet(**stack)).plan.installation).place(task)


def test_a_task_is_rejected_by_flyte_denied_by_the_cluster_or_admitted():
    rejected = place(Task(pod_template_name="missing"))
    denied = place(ONE_GPU, kind="gke-autopilot", minor=35, pools={"gpu": {"accelerator": "L4"}})
    admitted = place(ONE_GPU)
    assert [type(one) for one in (rejected, denied, admitted)] == [RejectedTask, DeniedPod, AdmittedPod]
    assert (rejected.pod, rejected.denied, rejected.eligible) == (None, None, ())
    assert (denied.rejected, denied.denied.by, denied.eligible) == (None, "cloud", ())
    assert (admitted.rejected, admitted.denied, admitted.eligible) == (None, None, ("gpu",))
