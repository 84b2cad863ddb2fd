"""What relays and local servers do to a reply of Chat Completions. Each of these keeps the answer's meaning.

    provider.reshape = MUTATIONS["no_envelope_ids"]
    provider.reshape = sloppy(random.Random(seed))   # a few of them, other ones for each reply

A mutation leaves a body in another wire format as it is.
"""

import json

EDITS = {}  # These change a body in place, so several can be applied to one.
PACKINGS = {}  # These return what is sent, so at most one is applied, and last.
PLAIN_THOUGHT = "Private musing about yes and no."  # It must never show in an answer.


def edit(function):
    EDITS[function.__name__] = function
    return function


def packing(function):
    PACKINGS[function.__name__] = function
    return function


def everything_in(value):
    """Each object in a body, except a tool's own arguments."""
    if isinstance(value, dict):
        yield value
        value = [item for name, item in value.items() if name != "arguments"]
    if isinstance(value, list):
        for item in value:
            yield from everything_in(item)


def having(body, *fields):
    return [found for found in everything_in(body) if any(field in found for field in fields)]


def drop(places, *fields):
    for place in places:
        for field in fields:
            place.pop(field, None)


def functions(body):
    """The objects that hold a call's name and arguments."""
    return having(body, "arguments")


def calls(body):
    return having(body, "function")


def chat_message(body):
    return body["choices"][0]["message"]


def arguments_of(function):
    given = function["arguments"]
    return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)


def parsed(arguments):
    """The arguments as an object, or None if they are broken."""
    try:
        value = json.loads(arguments)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def rewrite_text(body, change):
    """Changes the text of the answer, and adds one if there is none."""
    message = chat_message(body)
    message["content"] = change(message.get("content") or "")


def leave_calls_in_text(body, write):
    """As a server does that fails to parse its model's markup."""
    message = chat_message(body)
    written = [(function["name"], parsed(arguments_of(function))) for function in functions(message)]
    if written and all(arguments for _, arguments in written):
        drop([message], "tool_calls")
        rewrite_text(body, lambda text: text + "".join(write(*call) for call in written))


def as_tag_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def as_json_call(name, arguments):
    return json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)


# The edits are applied in this order, so each may rely on what a later one changes.


@edit
def hermes_markup(body):
    leave_calls_in_text(body, lambda *call: f"\n<tool_call>\n{as_json_call(*call)}\n</tool_call>")


@edit
def qwen_coder_markup(body):
    def write(name, arguments):
        tags = "".join(f"<parameter={key}>\n{as_tag_text(value)}\n</parameter>\n" for key, value in arguments.items())
        return f"\n<tool_call>\n<function={name}>\n{tags}</function>\n</tool_call>"

    leave_calls_in_text(body, write)


@edit
def dsml_markup(body):
    def write(name, arguments):
        tags = "".join(
            f'<｜DSML｜parameter name="{key}" string="{str(isinstance(value, str)).lower()}">'
            f"{as_tag_text(value)}</｜DSML｜parameter>\n"
            for key, value in arguments.items()
        )
        return f'\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name="{name}">\n{tags}</｜DSML｜invoke>\n</｜DSML｜tool_calls>'

    leave_calls_in_text(body, write)


@edit
def a_call_as_fenced_json(body):
    if len(functions(body)) == 1 and not chat_message(body)["content"]:
        leave_calls_in_text(body, lambda *call: f"```json\n{as_json_call(*call)}\n```")


def add_thought(body, form):
    """A model thinks in one way only."""
    rewrite_text(body, lambda text: text if PLAIN_THOUGHT in text else form.format(PLAIN_THOUGHT) + text)


@edit
def thinking_without_an_opening_tag(body):
    add_thought(body, "{}\n</think>\n\n")


@edit
def thinking_in_tags(body):
    add_thought(body, "<think>{}</think>")


@edit
def thinking_in_a_harmony_channel(body):
    add_thought(body, "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>")


@edit
def prefixed_tool_names(body):
    for function in functions(body):
        function["name"] = f"functions.{function['name']}"


@edit
def one_id_for_all_calls(body):
    for call in calls(body):
        call["id"] = "call_0"


@edit
def no_call_ids(body):
    drop(calls(body), "id")


@edit
def arguments_as_an_object(body):
    for function in functions(body):
        function["arguments"] = parsed(function["arguments"]) or function["arguments"]


@edit
def content_as_parts(body):
    message = chat_message(body)
    if text := message.get("content"):
        message["content"] = [{"type": "text", "text": text[:3]}, {"type": "text", "text": text[3:]}]


@edit
def no_types(body):
    drop(calls(body), "type")


@edit
def no_envelope_ids(body):
    drop([body], "id", "object", "model", "created", "provider")


@edit
def odd_envelope_values(body):
    body |= {"id": 7, "object": "text_completion", "created": "today", "model": None, "service_tier": "on_demand"}
    body["error"] = {"message": "", "code": 0}


@edit
def no_index_or_role(body):
    drop(having(body, "index", "role"), "index", "role")


@edit
def unknown_finish_reason(body):
    body["choices"][0]["finish_reason"] = "eos_token"


@edit
def no_finish_reason(body):
    drop(body["choices"], "finish_reason")


@edit
def counts_as_text(body):
    for counts in everything_in(body["usage"]):
        counts |= {name: str(count) for name, count in counts.items() if isinstance(count, int | float)}


@edit
def null_counts(body):
    body["usage"] = dict.fromkeys(body["usage"])


@packing
def wrapped_in_data(body):
    return {"success": True, "data": body}


@packing
def byte_order_mark(body):
    return json.dumps(body, ensure_ascii=False).encode("utf-8-sig")


@packing
def blank_lines_first(body):
    return b"\n\n" + json.dumps(body).encode()


@packing
def end_of_stream_last(body):
    return json.dumps(body).encode() + b"data: [DONE]\n\n"


@packing
def one_event(body):
    return events([body])


@packing
def streamed(body):
    return events(chat_events(body))


def events(bodies):
    return "".join(f"data: {json.dumps(body)}\r\n\r\n" for body in bodies).encode() + b"data: [DONE]\r\n\r\n"


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def chat_events(body):
    [choice] = body["choices"]
    message = dict(choice["message"])
    content = message.pop("content", None) or ""
    text = content if isinstance(content, str) else "".join(part["text"] for part in content)
    deltas = [{"content": half} for half in halves(text)]
    for index, call in enumerate(message.pop("tool_calls", [])):
        first, second = halves(arguments_of(call["function"]))
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": first}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
    head = {name: value for name, value in body.items() if name != "usage"}
    yield from (head | {"choices": [{"index": 0, "delta": delta}]} for delta in (message, *deltas))
    ending = {name: value for name, value in choice.items() if name != "message"}
    yield head | {"choices": [ending | {"delta": {}}]}
    yield body | {"choices": []}


def combined(*names):
    """One mutation out of several. Only the first packing among them is applied."""

    def mutate(body):
        if "choices" not in body:
            return body
        for change in (change for name, change in EDITS.items() if name in names):
            change(body)
        return next((PACKINGS[name](body) for name in names if name in PACKINGS), body)

    return mutate


MUTATIONS = {name: combined(name) for name in (*EDITS, *PACKINGS)}


def sloppy(random, most=4):
    """A `reshape` that applies up to `most` mutations to each reply, chosen by this `random.Random`."""
    return lambda body: combined(*random.sample(list(MUTATIONS), random.randint(1, most)))(body)
