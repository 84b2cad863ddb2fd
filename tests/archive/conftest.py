from contextlib import closing

import pytest

from tuppence.archive.database import Database


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path / "data")) as db:
        yield db
