"""What a foundation on Google Cloud registers, judged by terraform-provider-google and by checkov."""

from copy import deepcopy
from functools import cache

import pytest

from tests.check_clouds import checkov
from tests.check_clouds.terraform import translate
from tests.check_clouds.tofu import Tofu
from tests.foundation.gcp_stacks import GCP_KINDS, every_key
from tests.foundation.support import foundation_stack, provider_config
from tests.resources.test_capacity_gke_aks import GKE_POOLS

pytestmark = pytest.mark.slow

STACKS = {
    f"{kind}-{keys}": make(kind)
    for kind in GCP_KINDS
    for keys, make in (("defaults", foundation_stack), ("every-key", every_key))
}


@cache
def translated(name, references=True):
    return translate("google", STACKS[name], provider_config("gke"), references=references)


@pytest.mark.parametrize("name", STACKS)
@pytest.mark.parametrize("references", [True, False])
def test_the_provider_accepts_every_argument(name, references, tmp_path):
    tofu = Tofu(tmp_path, "google")
    tofu.write(translated(name, references).resources)

    assert tofu.validate() == []
    assert translated(name).unknown == set()


def test_the_provider_would_refuse_a_wrong_value(tmp_path):
    resources = deepcopy(translated("gke-defaults", references=False).resources)
    resources["google_sql_database_instance"]["foundation-database"]["settings"][0]["edition"] = "BASIC"
    tofu = Tofu(tmp_path, "google")
    tofu.write(resources)

    (problem,) = tofu.validate()
    assert "BASIC" in problem


def test_the_translation_keeps_references_and_order():
    cluster = translated("gke-defaults").resources["google_container_cluster"]["foundation-cluster"]

    assert cluster["subnetwork"] == "${google_compute_subnetwork.foundation-subnet.id}"
    assert "google_compute_router_nat.foundation-nat" in cluster["depends_on"]


def test_the_manual_explains_all_that_checkov_finds(tmp_path):
    checkov.assert_explained("gcp", checkov.scan_terraform(tmp_path, *map(translated, STACKS)))


def test_the_provider_accepts_the_arguments_for_training(tmp_path):
    stack = foundation_stack("gke")
    stack["pools"] |= GKE_POOLS
    stack["flyte"]["default_accelerator"] = "L4"
    translation = translate("google", stack, provider_config("gke"), references=False)
    tofu = Tofu(tmp_path, "google")
    tofu.write(translation.resources)

    assert tofu.validate() == []
    # The provider has this one from 7.34, which is newer than the pinned build.
    assert {path.rpartition(".")[2] for path in translation.unknown} <= {"gpudirect_strategy", "gpudirectStrategy"}
