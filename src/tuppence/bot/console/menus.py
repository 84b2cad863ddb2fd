"""The screens of `/settings` and `/status`."""

from collections.abc import Sequence

from tuppence.archive import ledger
from tuppence.archive.figures import reports
from tuppence.archive.figures.scope import Scope
from tuppence.bot.commands.context import CommandContext
from tuppence.bot.console.dialog import ALL, Dialog, button, shortened
from tuppence.bot.console.setting import Setting
from tuppence.bot.console.settings import SETTINGS, find
from tuppence.core.chat import ConversationId, Message, Sender
from tuppence.core.messenger import Button
from tuppence.services.reports.money import money

PAGE = 8  # chats
CHATS_IN_STATUS = 20
TITLE = 40  # characters


async def settings(dialog: Dialog, key: str = "") -> None:
    """One setting of the dialog's scope with the usual choices for it, or else all of them."""
    if not key:
        return _overview(dialog)
    setting = find(dialog, key)
    target = dialog.scope, key
    now = dialog.words("settings-now", value=setting.shown(dialog, 2000))
    lines = [heading(dialog, setting), now, "", dialog.words(f"about-{key}")]
    offered = await setting.offer(dialog, lines)
    choices = [button(label, "set", *target, text) for text, label in offered.items()]
    others = [dialog.button("type", "ask", *target)] if setting.is_typed else []
    if dialog.kind not in setting.no_default:
        others.append(dialog.button("default", "set", *target, "default"))
    others.append(dialog.button("back", "menu", dialog.scope))
    return dialog.show(lines, *rows(choices, setting.columns), others)


def _overview(dialog: Dialog) -> None:
    scope, words = dialog.scope, dialog.words
    lines = [words("settings-title", scope=dialog.name)]
    buttons = []
    for key, setting in SETTINGS.items():
        if dialog.kind in setting.scopes:
            label = words(f"key-{key}")
            buttons.append(button(label, "menu", scope, key))
            if key != "remove":
                lines.append(words("settings-line", key=label, value=setting.shown(dialog, 60)))
    if dialog.kind == "group":
        buttons += [dialog.button(name, "show", scope, name) for name in ("lore", "reminders")]
        buttons.append(button(words("key-remove"), "set", ALL, "remove", scope))
    leave = dialog.button("one", "list", 0) if scope == ALL else dialog.button("all", "menu", ALL)
    dialog.show(lines, *rows(buttons, 2), [leave])


def scopes(dialog: Dialog, page: int) -> None:
    """The chats, and the bots if there are several, to pick one from."""
    app = dialog.app
    labels = {bot.id: f"🤖 {bot.settings.name}" for bot in app.bots if app.bots.ids()[1:]}
    labels |= {chat: shortened(app.chats.title(chat), TITLE) for chat in app.chats.groups}
    labels[dialog.owner] = dialog.words("scope-private")
    picks = [[button(label, "menu", id)] for id, label in labels.items()][page * PAGE :]
    moves = [dialog.button("back", *(("list", page - 1) if page else ("menu", ALL)))]
    if picks[PAGE:]:
        moves.append(dialog.button("more", "list", page + 1))
    dialog.show([dialog.words("settings-pick")], *picks[:PAGE], moves)


def listing(dialog: Dialog, command: str) -> None:
    """What `/lore` or `/reminders` would tell an admin in the group."""
    app = dialog.app
    rule = next(rule for rule in app.commands if rule.name == command)
    context = CommandContext(
        conversation=ConversationId(app.bots.first.id, dialog.scope),
        message=Message(dialog.scope, 0, 0, 0, Sender(dialog.owner, ""), ""),
        parent=None,
        argument="",
        language=app.chats[dialog.owner].language,
        by_admin=True,
        follow_up=dialog.say,
    )
    dialog.say("settings-listing", chat=dialog.name, listing=rule.carry_out(context))


def status(dialog: Dialog) -> None:
    """The spending of all chats, today and this month."""
    app = dialog.app
    words = dialog.words
    now = app.clock()
    month, today = app.caps.shared(None, now)
    replies = reports.replies(app.db, Scope(since=app.caps.midnight(now)))
    lines = [
        words(
            "overview-today", spent=money(today.spent), cap=money(today.dollars), replies=replies
        ),
        words("overview-month", spent=money(month.spent), cap=money(month.dollars)),
        "",
    ]
    spent = {chat: ledger.spent(app.db, chat, month.period) for chat in app.chats.with_owners()}
    listed = [chat for chat in spent if spent[chat] or not app.chats.is_owners(chat)]
    listed.sort(key=lambda chat: -spent[chat])
    for chat in listed[:CHATS_IN_STATUS]:
        own = app.caps.shared(chat, now)[-1]
        line = words(
            "overview-chat",
            chat=shortened(app.chats.title(chat), TITLE),
            spent=money(own.spent),
            cap=money(own.dollars),
            month=money(spent[chat]),
        )
        blocked = app.chats.blocked_reason(ConversationId(app.bots.first.id, chat))
        lines.append(line + words(f"overview-{blocked}") if blocked else line)
    if rest := [spent[chat] for chat in listed[CHATS_IN_STATUS:]]:
        lines.append(words("overview-rest", count=len(rest), month=money(sum(rest))))
    dialog.show(lines, [dialog.button("settings", "open", ALL)])


def heading(dialog: Dialog, setting: Setting) -> str:
    return dialog.words("settings-key", key=dialog.words(f"key-{setting.key}"), scope=dialog.name)


def rows(buttons: Sequence[Button], width: int) -> list[Sequence[Button]]:
    return [buttons[first : first + width] for first in range(0, len(buttons), width)]
