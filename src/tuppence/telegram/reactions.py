"""Picks the reaction that Telegram takes for what a model wrote, which is often a near miss."""

import re
from collections.abc import Sequence

# Keyboards add U+FE0F or a skin tone to an emoji. The Bot API spells every reaction without them.
MODIFIERS = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
EMOJI = re.compile(r"[^\w\x00-\x7f](?:\u200d.)*")
# Emoji and words that mean about the same. Telegram's own come first, the best first.
FAMILIES = """
👍 👌 ✅ ✔ ☑ 🆗 💪 🤙 👊 ✌ +1 thumbsup like yes ok okay good great nice agree done 赞 好
👎 ❌ 🙅 🚫 -1 thumbsdown dislike no bad
❤ 🥰 😍 💘 ❤‍🔥 ♥ ❣ 🧡 💛 💚 💙 💜 🖤 🤍 🤎 🩷 💕 💖 💗 💓 💞 💝 🫶 😻 heart love
🤣 😁 😂 😆 😹 💀 lol lmao haha laugh joy rofl funny 哈哈
😁 🤗 😀 😃 😄 😊 ☺ 🙂 😅 😉 😸 🤭 😋 smile grin happy
🎉 🍾 🥳 🎊 🎈 🎂 🎁 🥂 🍻 tada party congrats
🔥 ⚡ 🚀 💥 fire
🤩 ✨ ⭐ 🌟 💫
👏 🙌 clap bravo
🙏 🙇 🤞 pray thanks 谢谢
🤔 🤨 🧐 ❓ 💭 think thinking hmm
😢 😭 😞 😔 😥 😿 🥺 🥲 😟 🙁 ☹ 😩 😫 sad cry
😱 🤯 😨 😮 😯 😲 😳 🙀 😰 wow
😡 🤬 😠 😤 💢 angry
😐 🤨 😑 😶 😒 🙄 😬 😕 🫤
🙈 🤦 🫣 facepalm
😴 🥱 💤 😪
🤮 🤢
🥴 😵 🫠
🤪 😜 😝 😛 🙃
😘 💋 😗 😙 😚
🤗 🫂 👋 hug
🏆 🥇 🏅 👑
😎 🆒 😏 cool
😈 👿
👀 👁 🔍 eyes
✍ 📝 ✏
👨‍💻 👩‍💻 🧑‍💻 💻
🤷 🤷‍♂ 🤷‍♀ shrug
💯 🎯 100
🐳 🐋
☃ ⛄ ❄
"""
KIN = [family.split() for family in FAMILIES.splitlines()]
ALL_REACTIONS = """
👍 👎 ❤ 🔥 🥰 👏 😁 🤔 🤯 😱 🤬 😢 🎉 🤩 🤮 💩 🙏 👌 🕊 🤡 🥱 🥴 😍 🐳 🌚 🌭 💯 🤣 ⚡ 🍌
🏆 💔 🤨 😐 🍓 🍾 💋 🖕 😈 😴 😭 🤓 👻 👀 🎃 🙈 😇 😨 🤝 ✍ 🤗 🫡 🎅 🎄 ☃ 💅 🤪 🗿 🆒 💘
🙉 🦄 😘 💊 🙊 😎 👾 😡 🤷 🤷‍♂ 🤷‍♀ ❤‍🔥 👨‍💻
""".split()  # noqa: SIM905


def nearest_reaction(written: str, allowed: Sequence[str]) -> str | None:
    """The allowed reaction that is closest to what was written, or None if none is close."""
    spellings = {MODIFIERS.sub("", emoji) for emoji in allowed}
    written = MODIFIERS.sub("", written[:100]).lower()
    word = re.sub(r"[\s_:.!]", "", written)  # It counts only alone: "not good" is no praise.
    for sign in (*EMOJI.findall(written), word):
        for candidate in (sign, *_kin_of(sign), *_kin_of(sign.partition("\u200d")[0])):
            if candidate in spellings:
                return candidate
    return None


def _kin_of(sign: str) -> list[str]:
    return [other for family in KIN if sign in family for other in family]
