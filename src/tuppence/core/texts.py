"""What many parts do with a text: read one that comes with the program, store one, or hash one."""

from hashlib import sha256
from importlib import resources


def packaged_text(package: str, name: str) -> str:
    return resources.files(package).joinpath(name).read_text("utf-8").strip()


def storable(text: str) -> str:
    """Without any half of a surrogate pair, which a JSON escape or a file's name may hold."""
    return text.encode(errors="replace").decode()


def short_hash(text: str, length: int = 10) -> str:
    """Stands for a text of any length, as in a button's data."""
    return sha256(text.encode(errors="replace")).hexdigest()[:length]
