import pytest

from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.resources import describe_amount, read_amounts, write_amounts


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("1000m", "1"),
        (0.5, "500m"),
        ("1.5Gi", "1536Mi"),
        ("1024Mi", "1Gi"),
        ("1500M", "1500M"),
        ("2000", "2k"),
        ("1e3", "1e3"),
        ("0.1Ki", "102400m"),
        ("0Gi", "0"),
    ],
)
def test_prints_as_kubernetes_does(written, canonical):
    assert str(Quantity.parse(written)) == canonical


@pytest.mark.parametrize(("written", "hint"), [("16GB", "16Gi"), ("16 gib", "16Gi"), ("4K", "4k"), ("many", "500m")])
def test_a_near_miss_gets_its_likely_meaning(written, hint):
    with pytest.raises(ValueError, match=hint):
        Quantity.parse(written)


def test_amounts_are_in_the_schedulers_units():
    amounts = read_amounts({"cpu": "1500m", "memory": "1Gi", "nvidia.com/gpu": 2})
    assert amounts == {"cpu": 1500, "memory": 2**30, "nvidia.com/gpu": 2}
    assert write_amounts(amounts) == {"cpu": "1500m", "memory": "1Gi", "nvidia.com/gpu": "2"}
    assert [describe_amount(*pair) for pair in amounts.items()] == ["1.5", "1Gi", "2"]
