"""`history`: what was really said in this chat."""

from dataclasses import replace
from datetime import datetime
from operator import attrgetter
from typing import Literal, get_args

from tuppence.archive.ledger import CallPurpose
from tuppence.archive.searching import search
from tuppence.archive.searching.recall import recall
from tuppence.archive.searching.search import COUNTED, Found, Match, Query
from tuppence.bot.desk.briefing import Briefing
from tuppence.bot.jobs.embeddings import Embeddings
from tuppence.bot.tools import excerpts
from tuppence.bot.tools.context import SCRIPT_IDS, Output, Tool, ToolContext
from tuppence.bot.tools.tool import tool
from tuppence.context.lines import body, note
from tuppence.context.names import YOU, Names
from tuppence.core.chat import MediaKind, Message, link_to
from tuppence.core.errors import ToolFailure

DESCRIPTION = (
    'Search for past talk not shown above. query: question, keywords and synonyms, or "phrase". '
    "since, until: YYYY-MM-DD. around, thread, before: line number, for its neighbours, replies, "
    "older page. attachment: photo, file… Cite as [words](line:12)"
)
LISTED = 20  # messages
LISTED_IN_A_SCRIPT = 500
RANKED = 200  # of which as many are shown as fit
COUNTS = 60  # senders or days
NOTHING = "nothing found, unless in the talk above"
NOTHING_SINCE_JOINING = "nothing found; the talk from before an asker joined is hidden from them"
STILL_INDEXING = "[older messages are still being indexed]"


def history_tool(embeddings: Embeddings | None, briefing: Briefing | None = None) -> Tool:
    """With `embeddings` it also searches by meaning, and with `briefing` the documents."""

    @tool(DESCRIPTION, script_result="{messages}")
    async def history(
        context: ToolContext,
        query: str = "",
        sender: str = "",
        since: str = "",
        until: str = "",
        around: int = 0,
        thread: int = 0,
        before: int = 0,
        attachment: str = "",
        count_by: Literal["sender", "day"] | None = None,
    ) -> Output:
        chat = context.conversation.chat
        if around or thread:
            look_up = search.thread if thread else search.around
            id = context.message(thread or around).id
            return _listing(
                context, await context.archive.find(look_up, Query(chat), id, _most(context))
            )
        wanted = Query(
            chat,
            query,
            _members(context, sender) if sender else None,
            *search.period(since, until, context.reader.zone),
            attachment=_kind(attachment) if attachment else None,
            without=_questions(context),
        )
        if before:
            wanted = replace(wanted, before=context.message(before).id)
        if count_by:
            return await _counts(context, wanted, count_by)
        talk = await _search(context, wanted, embeddings, is_paging=bool(before))
        is_plain = query and not (sender or since or until or before or context.in_script)
        if briefing and is_plain and (passages := await briefing.search(context, query)):
            return Output(f"{passages}\n{note('Past talk, which is no document:')}\n{talk.text}")
        return talk

    return history


async def _search(
    context: ToolContext, query: Query, embeddings: Embeddings | None, *, is_paging: bool
) -> Output:
    """Ranks a hazy query, and lists the newest matches of an exact one."""
    if query.words.strip() and not context.in_script:
        query = replace(query, without=query.without | context.line_index.recent_talk())
    # A script counts and pages, so it gets every match, if any message has all the words.
    if query.is_exact or context.in_script:
        found = await context.archive.find(search.search, query, _most(context))
        if query.is_exact or found.messages or is_paging:
            return _listing(context, found, can_page=True)
    charge = context.charged_as(CallPurpose.SEARCH)
    meaning = await embeddings.meaning_of(query.words, charge) if embeddings else None
    now = datetime.fromtimestamp(context.clock(), context.reader.zone)
    best = await context.archive.find(recall, query, RANKED, now, meaning)
    if context.in_script or not best.messages:
        return _listing(context, best._replace(messages=best.messages[:LISTED]))
    writer = excerpts.write_best(context.line_index, context.reader, best.messages, query.words)
    if not best.complete:
        writer.aside(STILL_INDEXING)
    return Output(writer.text())


def _listing(context: ToolContext, found: Found, *, can_page: bool = False) -> Output:
    if context.in_script:
        # No line numbers are given out: the model may never see these, so a reply must quote them.
        context.line_index.add_unnumbered(message.id for message in found.messages)
        records = [_record(context, message) for message in found.messages]
        return Output(
            "", {"messages": records, "left_out": found.left_out, "complete": found.complete}
        )
    writer = excerpts.write_all(context.line_index, context.reader, found.messages)
    if not found.messages:
        writer.aside(NOTHING_SINCE_JOINING if context.archive.is_limited else NOTHING)
    elif found.left_out:
        rest = found.left_out if found.left_out < COUNTED else f"{COUNTED} or more"
        first = context.line_index.number(found.messages[0].id)
        writer.aside(f"[{rest} left out{f'; read on with before={first}' if can_page else ''}]")
    if not found.complete:
        writer.aside(STILL_INDEXING)
    return Output(writer.text())


async def _counts(context: ToolContext, query: Query, by: Literal["sender", "day"]) -> Output:
    """The busiest senders, or the latest days. A script gets all."""

    def day_of(said: Match | Message) -> str:
        return f"{datetime.fromtimestamp(said.date, context.reader.zone):%F}"

    group_of = day_of if by == "day" else attrgetter("sender")
    numbers, complete = await context.archive.read(search.count, query, group_of)
    most = None if context.in_script else COUNTS
    ids = list(numbers)[:most][::-1] if by == "day" else [id for id, _ in numbers.most_common(most)]
    samples = context.archive.get(ids)
    # Their names enter the context, which must then end if one of them is ignored or erased.
    context.line_index.add_unnumbered(samples)
    names = Names(context.reader, {**context.line_index.labels})
    counts = {
        day_of(said) if by == "day" else names.label(said.sender): numbers[id]
        for id in ids
        if (said := samples.get(id))
    }
    total = numbers.total()
    lines = [f"messages: {total}", *(f"{name}: {number}" for name, number in counts.items())]
    if rest := total - sum(counts.values()):
        lines.append(f"[{rest} on earlier days]" if by == "day" else f"[{rest} from others]")
    if not complete:
        lines.append(STILL_INDEXING)
    return Output("\n".join(lines), {"counts": counts, "total": total, "complete": complete})


def _most(context: ToolContext) -> int:
    return LISTED_IN_A_SCRIPT if context.in_script else LISTED


def _questions(context: ToolContext) -> frozenset[int]:
    """The messages that this turn is answering."""
    askers = context.turn_speaker.askers if context.turn_speaker else ()
    return frozenset(reply.question for reply in askers if reply.question is not None)


def _kind(attachment: str) -> MediaKind:
    kinds: tuple[MediaKind, ...] = get_args(MediaKind)
    for kind in kinds:
        if attachment.lower().replace(" ", "_") in (kind, f"{kind}s"):
            return kind
    raise ToolFailure(f"attachment is one of {', '.join(kinds)}")


def _members(context: ToolContext, who: str) -> tuple[int, ...]:
    """The members that a name means. The model's labels come first: they tell namesakes apart."""
    if who.removeprefix("@").casefold() in (YOU, context.reader.me.name.casefold()):
        return (context.reader.me.id,)
    labelled = tuple(id for id, (_, label) in context.line_index.labels.items() if label == who)
    if not (members := labelled or context.archive.members_called(who)):
        raise ToolFailure("nobody of that name has written here")
    return members


def _record(context: ToolContext, message: Message) -> dict[str, object]:
    return {
        "id": SCRIPT_IDS + message.id,
        "date": datetime.fromtimestamp(message.date, context.reader.zone).isoformat(" "),
        "sender": message.sender.name,
        "text": body(message),
        "reply_to": message.reply_to and SCRIPT_IDS + message.reply_to,
        "link": link_to(message.chat, message.id),
    }
