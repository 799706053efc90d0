"""The runbook's steps for Karpenter's pools, under the real engine."""

import pytest

from tests.support.engine import Project
from tests.support.fake_cloud import EKS_POOL, KARPENTER_TYPES, NODE_CLASSES, NODE_POOL, declared
from tests.support.karpenter_stacks import karpenter_stack
from tests.support.stacks import CPU

pytestmark = pytest.mark.slow

POOL = {"machine": CPU["eks"], "max": 4}
OF_KARPENTER = POOL | {"provisioner": "karpenter"}


def test_a_pool_moves_to_karpenter_and_is_removed_without_losing_a_task(tmp_path):
    def configure(**pools):
        project.configure(karpenter_stack("eks", flyte={"default_accelerator": None}) | {"pools": pools})

    def deleted():
        calls = project.cloud.take_calls()
        return [(type_, id_) for action, type_, id_ in calls if action == "delete" and type_ in (EKS_POOL, NODE_POOL)]

    project = Project(tmp_path)
    configure(cpu=POOL)
    project.up()
    project.cloud.scale("cpu", 3)

    # The direct edit. The class never becomes ready, and the refresh of the second update forgets that failure.
    configure(cpu=OF_KARPENTER)
    project.cloud.fail_late("EC2NodeClass::fleet/cpu")
    project.up("--continue-on-error", succeeds=False)
    assert "SubnetsReady is False" in project.up(succeeds=False).text
    assert deleted() == []

    # The runbook's way: another name, and the old pool drains.
    configure(cpu=POOL | {"draining": True}, batch=OF_KARPENTER)
    project.up()
    old = project.cloud.pools()["cpu"]
    assert old["nodes"] == 3
    assert "flyte-fleet/draining" in {key for key, *_ in declared(EKS_POOL, old["inputs"])[1]}
    assert not [each for each in deleted() if each[0] == EKS_POOL]

    # The drained group goes. So does the new pool, while a task still runs there.
    project.cloud.edit_object(NODE_POOL, "batch", tasks=1)
    configure(cpu=OF_KARPENTER)
    project.up(succeeds=False)
    assert "ml|batch" in [each["id"] for each in project.cloud.objects(NODE_CLASSES[0])]
    project.cloud.edit_object(NODE_POOL, "batch", tasks=0)
    project.up()
    assert [each["id"] for each in project.cloud.objects() if each["type"] in KARPENTER_TYPES] == ["ml|cpu"] * 2
    assert project.cloud.pools() == {}
