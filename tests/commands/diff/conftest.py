import pytest

from tests.commands.diff.support import edited, files, run


@pytest.fixture
def diff(tmp_path):
    """Of a stack, and the same stack with an edit."""
    return lambda old, **edit: run(*files(tmp_path, old, edited(old, **edit)))
