import copy
import pickle

import pytest

from flyte_fleet.findings import FleetError, InvalidValue, Where, fault
from flyte_fleet.resources.errors import FleetRunError

FINDINGS = [fault(Where("a.yaml", 3, ("pools", "a")), "it is wrong", "Change it."), fault(Where(), "so is this", "")]


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda error: pickle.loads(pickle.dumps(error))])
@pytest.mark.parametrize("error", [FleetError(FINDINGS), FleetRunError(FINDINGS), InvalidValue("it is bad", "Fix it.")])
def test_a_copy_of_an_error_has_its_type_text_and_findings(clone, error):
    cloned = clone(error)
    assert (type(cloned), str(cloned), vars(cloned)) == (type(error), str(error), vars(error))
