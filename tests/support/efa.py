"""The rules for a machine's network interfaces, from moto's record of EC2. moto itself accepts any layout."""

from dataclasses import replace

from moto.ec2.models.instance_types import INSTANCE_TYPES

from flyte_fleet.clouds.kinds import PLATFORMS

_CATALOGUE = PLATFORMS["eks"].catalogue
# The catalogue lacks this machine, whose first card takes no EFA.
B300 = {"machine": "p6-b300.48xlarge", "shape": {"cpu": 192, "memory": "4096Gi", "gpus": 8, "accelerator": "B200"}}
MACHINES = [
    *(_CATALOGUE.find(name) for name in _CATALOGUE.names() if name in INSTANCE_TYPES),
    replace(_CATALOGUE.find("p6-b200.48xlarge"), name=B300["machine"]),
]


def assert_fits_the_cards(name, interfaces):
    """Each interface is a card's index, a device's index and a type."""
    network = INSTANCE_TYPES[name]["NetworkInfo"]
    cards = {card["NetworkCardIndex"]: card for card in network["NetworkCards"]}
    efa_cards = [card for card, _, type_ in interfaces if type_ != "interface"]

    assert interfaces[0] in ((0, 0, "interface"), (0, 0, "efa")), name
    assert len({(card, device) for card, device, _ in interfaces}) == len(interfaces), name
    assert len(efa_cards) == len(set(efa_cards)) == network["EfaInfo"]["MaximumEfaInterfaces"], name
    for card, device, type_ in interfaces:
        assert type_ in cards[card]["InterfaceTypes"], name
        assert device < cards[card]["MaximumNetworkInterfaces"], name
