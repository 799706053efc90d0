import pytest

from flyte_fleet.findings import FleetError
from tests.clouds.support import CLOUDS
from tests.support.fleets import assessed, fleet


@pytest.mark.parametrize(
    ("kind", "machine", "has"),
    [
        ("gke", "ct5lp-hightpu-4t", "TPUs"),
        ("gke", "tpu7x-standard-4t", "TPUs"),
        ("gke-autopilot", "ct6e-standard-8t", "TPUs"),
        ("eks", "trn1.32xlarge", "Trainium chips"),
        ("eks", "trn2u.48xlarge", "Trainium chips"),
        ("eks", "inf2.xlarge", "Inferentia chips"),
        ("eks", "dl1.24xlarge", "Gaudi accelerators"),
        ("eks", "G4AD.xlarge", "AMD GPUs"),
        ("aks", "Standard_ND96isr_MI300X_v5", "AMD GPUs"),
        ("aks", "Standard_NV8as_v4", "AMD GPUs"),
        ("aks", "Standard_NV12ads_V710_v5", "AMD GPUs"),
        ("aks", "Standard_NG16ads_V620_v1", "AMD GPUs"),
    ],
)
def test_a_machine_with_another_vendors_accelerator_is_told_so(kind, machine, has):
    with pytest.raises(FleetError) as caught:
        assessed(fleet(kind, pools={"p": {"machine": machine, "max": 2}}))
    (error,) = caught.value.findings
    assert error.message == f"{machine} has {has}, and flyte-fleet supports only NVIDIA GPUs"
    assert "Did you mean" not in error.fix


@pytest.mark.parametrize("cloud", CLOUDS)
def test_no_listed_machine_is_taken_for_one(cloud):
    catalogue = CLOUDS[cloud].catalogue
    assert [name for name in catalogue.names() if catalogue.other_accelerator(name)] == []


@pytest.mark.parametrize(("machine", "warns"), [("ct5lp-hightpu-1t", True), ("n9-standard-24", False)])
def test_a_shape_does_not_hide_another_vendors_accelerator(machine, warns):
    pool = {"machine": machine, "max": 2, "shape": {"cpu": 24, "memory": "48Gi"}}
    found = [finding.id for finding in assessed(fleet("gke", pools={"p": pool})).findings]
    assert ("accelerator-unsupported" in found) == warns
