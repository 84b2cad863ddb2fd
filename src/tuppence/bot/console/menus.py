"""The screens of `/settings` and `/status`."""

from collections.abc import Sequence

from tuppence.archive import ledger
from tuppence.archive.figures import reports
from tuppence.bot.commands.context import CommandContext
from tuppence.bot.console.dialog import ALL, Dialog, Scope, button, shortened
from tuppence.bot.console.setting import Setting
from tuppence.bot.console.settings import SETTINGS, find
from tuppence.core.chat import ConversationId, Message, Sender
from tuppence.core.messenger import Button
from tuppence.services.reports.money import money

PAGE = 8  # chats
CHATS_IN_STATUS = 20
TITLE = 40  # characters


def overview(scope: Scope) -> None:
    """Every value of a scope, with a button for each."""
    dialog = scope.dialog
    lines = [scope.words("settings-title", scope=scope.name)]
    buttons = []
    for key, setting in SETTINGS.items():
        if scope.kind in setting.scopes:
            label = scope.words(f"key-{key}")
            value = setting.shown(find(scope, key)[0], 60)
            if key != "remove":
                lines.append(scope.words("settings-line", key=label, value=value))
            buttons.append(button(label, "menu", scope.id, key))
    if scope.kind == "group":
        buttons += [dialog.button(name, "show", scope.id, name) for name in ("lore", "reminders")]
        buttons.append(button(scope.words("key-remove"), "set", ALL, "remove", scope.id))
    leave = (
        dialog.button("one", "list", 0) if scope.id == ALL else dialog.button("all", "menu", ALL)
    )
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


async def one_setting(scope: Scope, setting: Setting) -> None:
    """One value, with the usual choices for it."""
    dialog = scope.dialog
    target = scope.id, setting.key
    now = scope.words("settings-now", value=setting.shown(scope, 2000))
    lines = [heading(scope, setting), now, "", scope.words(f"about-{setting.key}")]
    offered = await setting.offer(scope, lines)
    choices = [button(label, "set", *target, text) for text, label in offered.items()]
    others = [dialog.button("type", "ask", *target)] if setting.is_typed else []
    if scope.kind not in setting.no_default:
        others.append(dialog.button("default", "set", *target, "default"))
    others.append(dialog.button("back", "menu", scope.id))
    dialog.show(lines, *rows(choices, setting.columns), others)


def listing(scope: Scope, command: str) -> None:
    """What `/lore` or `/reminders` would tell an admin in the group."""
    dialog = scope.dialog
    app = scope.app
    rule = next(rule for rule in app.commands if rule.name == command)
    context = CommandContext(
        conversation=ConversationId(app.bots.first.id, scope.id),
        message=Message(scope.id, 0, 0, 0, Sender(dialog.owner, ""), ""),
        parent=None,
        argument="",
        language=app.chats[dialog.owner].language,
        by_admin=True,
        follow_up=dialog.say,
    )
    dialog.say("settings-listing", chat=scope.name, listing=rule.carry_out(context))


def status(dialog: Dialog) -> None:
    """The spending of all chats, today and this month."""
    app = dialog.app
    words = dialog.words
    now = app.clock()
    month, today = app.caps.shared(None, now)
    replies = reports.replies(app.db, None, app.caps.midnight(now))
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


def heading(scope: Scope, setting: Setting) -> str:
    return scope.words("settings-key", key=scope.words(f"key-{setting.key}"), scope=scope.name)


def rows(buttons: Sequence[Button], width: int) -> list[Sequence[Button]]:
    return [buttons[first : first + width] for first in range(0, len(buttons), width)]
