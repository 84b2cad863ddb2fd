"""Picks the reaction that Telegram takes for what a model wrote, which is often a near miss."""

import re
from collections.abc import Sequence

# Keyboards add U+FE0F or a skin tone to an emoji. The Bot API spells every reaction without them.
MODIFIERS = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
EMOJI = re.compile(r"[^\w\x00-\x7f](?:\u200d.)*")
ALL_REACTIONS = EMOJI.findall(
    "👍👎❤🔥🥰👏😁🤔🤯😱🤬😢🎉🤩🤮💩🙏👌🕊🤡🥱🥴😍🐳🌚🌭💯🤣⚡🍌🏆💔🤨😐🍓🍾💋🖕😈😴"
    "😭🤓👻👀🎃🙈😇😨🤝✍🤗🫡🎅🎄☃💅🤪🗿🆒💘🙉🦄😘💊🙊😎👾😡🤷🤷‍♂🤷‍♀❤‍🔥👨‍💻"
)
# Common emoji that mean about the same. Telegram's own come first, the best first.
FAMILIES = (
    "👍👌✅✔💪",
    "👎❌",
    "❤🥰♥🧡💛💚💙💜💕💖🫶",
    "🤣😁😂😆💀",
    "😁😀😃😄😊🙂😅😉😋",
    "🎉🥳🎊🎂",
    "🔥🚀",
    "🤩✨⭐",
    "👏🙌",
    "😢😭😞😔🥺🥲",
    "😱😮😲😳",
    "🙈🤦😬",
    "🤗🫂👋",
)


def nearest_reaction(written: str, allowed: Sequence[str]) -> str | None:
    """The allowed reaction that is closest to what was written, or None if none is close."""
    for emoji in EMOJI.findall(MODIFIERS.sub("", written)):
        kin = "".join(family for family in FAMILIES if emoji[0] in family)
        for candidate in (emoji, *kin):
            if candidate in allowed:
                return str(candidate)
    return None
