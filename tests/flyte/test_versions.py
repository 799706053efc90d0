import pytest

from flyte_fleet.flyte.versions import FlyteVersion
from tests.flyte.support import version


def test_versions_compare_by_number():
    assert version("v1.16.8") == FlyteVersion(1, 16, 8)
    assert str(version("v1.16.8")) == "1.16.8"
    assert version("2.0.9") < version("2.0.29")


@pytest.mark.parametrize("text", ["1.16", "latest", "", "1.16.0-b2", "1.16.8.1"])
def test_a_bad_version_gets_an_example(text):
    with pytest.raises(ValueError, match=r"such as 1\.16\.8"):
        version(text)


def test_deployable_versions():
    tried = ["1.12.9", "1.13.0", "1.16.99", "1.17.0", "2.0.28", "2.0.29", "2.1.0", "3.0.0"]
    assert [text for text in tried if version(text).deployable] == ["1.13.0", "1.16.99", "2.0.29", "2.1.0"]
