import pytest


@pytest.fixture
def command(group):
    """Says it, and returns the text of the first answer, or None."""

    async def give(text, **how):
        before = len(group.telegram.posts)
        group.telegram.say(text, **how)
        await group.settled()
        return next((post.text for post in group.telegram.posts[before:]), None)

    return give
