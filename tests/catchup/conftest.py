import pytest

from tests.catchup.readers import Club


@pytest.fixture
def club(group):
    return Club(group)
