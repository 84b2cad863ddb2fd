from hashlib import sha256

from tuppence.archive.database import migrations

RELEASED = ["ef914a44107b", "a946d1870be2", "70aee3e227ce"]


def test_a_released_migration_never_changes():
    """Owners' archives have already run these. Add a file, and once it is released, its digest."""
    assert [sha256(script.encode()).hexdigest()[:12] for script in migrations()[: len(RELEASED)]] == RELEASED
