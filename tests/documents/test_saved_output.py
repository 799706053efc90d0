"""What helm and kubectl print beside, or in place of, what was wanted."""

import pytest

from flyte_fleet.documents.files import parse_values
from flyte_fleet.findings import FleetError
from flyte_fleet.live.listings import read_nodes


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("NAME                  DATA   AGE\nflyte-binary-config   5      1d\n", "the table"),
        ("NAME \tNAMESPACE\tREVISION\tAPP VERSION\nflyte\tflyte    \t1\t1.16.8\n", "the table"),
        ("WARNING: Kubernetes configuration file is group-readable. Location: x\na: 1\n", "a warning from helm"),
    ],
)
def test_in_place_of_values(text, says):
    with pytest.raises(FleetError, match=says):
        parse_values(text, "values.yaml")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("node/a\nnode/b\n", "a list of names"),
        ('Warning: a token expires soon\n{\n  "items": []\n}\n', "a warning from helm or kubectl"),
    ],
)
def test_in_place_of_nodes(tmp_path, text, says):
    (tmp_path / "nodes.json").write_text(text)
    with pytest.raises(FleetError, match=says):
        read_nodes(tmp_path / "nodes.json")
