import pytest

from .streams import Stream


@pytest.fixture
def stream(tmp_path):
    return Stream(tmp_path / "in.npz")
