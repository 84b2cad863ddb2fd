import re
import tomllib
from pathlib import Path

from tuppence.config.files import parse

DOCS = Path(__file__).parents[2] / "docs"


def test_the_example_configuration_is_valid():
    example = re.search(r"```toml\n(.*?)```", (DOCS / "configuration.md").read_text(), re.DOTALL)[1]
    assert parse(tomllib.loads(example)).chats[0].chattiness == 0
