"""What Capacity Blocks and fast pulls do to the cost and the quota on EKS."""

import pytest

from flyte_fleet.cost.quota import peak_quota
from tests.cost.support import cost_of, with_pools

H100 = {"machine": "p5.48xlarge", "max": 2, "zones": ["us-east-1a"]}
BLOCK = H100 | {"capacity_block": "cr-0123456789abcdef0"}


def cost(pool):
    return cost_of(with_pools("eks", {"train": pool}))


def test_a_block_needs_no_quota():
    assert peak_quota(cost(H100))
    assert not peak_quota(cost(BLOCK))


def test_a_blocks_price_is_an_estimate_until_the_stack_gives_it():
    listed, block, own = (cost(pool).pools["train"].node_hour for pool in (H100, BLOCK, BLOCK | {"price_per_hour": 30}))

    assert (block.known, own.known) == (listed.known, 30)
    assert [bool(price.estimates) for price in (listed, block, own)] == [False, True, False]


def test_fast_pull_pays_for_a_faster_disk_unless_the_images_are_on_local_disks():
    plain, fast, local = (
        cost(H100 | keys).pools["train"].disks_month.known
        for keys in ({}, {"fast_pull": True}, {"fast_pull": True, "local_ssd": True})
    )

    # In us-east-1, each MiB/s above 125 costs 4 cents a month.
    assert fast - plain == pytest.approx((600 - 125) * 0.04)
    assert local == plain
