import gc

import pytest

from flyte_fleet import collector


def test_it_is_left_as_it_was_found_also_after_an_error():
    with pytest.raises(KeyError), collector.paused():
        raise KeyError
    assert gc.isenabled()
    with collector.paused():
        with collector.paused():
            pass
        assert not gc.isenabled()
