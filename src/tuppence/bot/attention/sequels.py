"""Spots a question that is only half there.

Telegram sends the comment on a forward first, and the forward a moment later. Waiting after every
question would slow them all, so only one that points at something is held back. Any other is
caught before its answer is posted, at the price of a second call.
"""

import re

from tuppence.core.chat import Message
from tuppence.core.messenger import IncomingMessage

SEQUEL_SECONDS = 2  # by Telegram's dates
LONGEST_COMMENT = 60  # characters
POINTS_AT_SOMETHING = re.compile(
    r"""^[\s👇]*$ | \b(?:(?:of|about|at|on|read|see)\ th(?:is|ese)|below|following)\W*$
    | ^\W*(?:is|was|are|what|what's|does|can\ you\ \w+)\ (?:does\ |is\ )?(?:this|these)\b
    | ^\W*(?:please\ )?(?:translate|summari[sz]e|explain|(?:fact[ -]?)?check)(?:\W*$|\ th)
    | ^\W*(?:(?:true|real|fake|legit)\?|thoughts|tl;?dr|what\ do\ you\ think)\W*$
    | ^\W*(?:帮我|请|你)?(?:翻译|总结|解释|分析|看)(?:看|一?下)?(?:下面)?(?:这.{0,3})?\W*$
    | 你?怎么看\W*$ | 这[个条篇些张]?.{0,4}(?:真的[吗么嘛]|真的假的|靠谱|什么意思|啥意思|属实)""",
    re.IGNORECASE | re.VERBOSE,
)


def expects_sequel(incoming: IncomingMessage) -> bool:
    """Whether a question points at something that it does not carry itself."""
    message = incoming.message
    if message.reply_to is not None or message.media or message.forwarded_from:
        return False
    if len(message.text) > LONGEST_COMMENT or "://" in message.text:
        return False
    return POINTS_AT_SOMETHING.search(incoming.prose) is not None


def belongs_to(message: Message, question: Message) -> bool:
    """Whether a message is a forward or file that was sent together with the question."""
    is_right_after = 0 <= message.date - question.date <= SEQUEL_SECONDS
    is_material = message.forwarded_from or (message.media and message.media.kind != "sticker")
    return message.sender == question.sender and is_right_after and bool(is_material)
