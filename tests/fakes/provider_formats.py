"""The fake provider's wire formats. Each reads a request, refusing what its provider would, and writes a reply."""

import base64
import hashlib
import io
import json
import math
import re

from tests.fakes.provider_base import Turn, blocks_of, decoded, is_marked, require, text_of

THOUGHT = "Let me think."


def encoded(data):
    return base64.b64encode(data).decode()


def picture_of(reply):
    from PIL import Image

    png = io.BytesIO()
    Image.new("RGB", (64, 64), "teal").save(png, "PNG")
    return encoded(reply.picture or png.getvalue())


def logprobs_of(reply):
    """Each word's share is split between two spellings."""
    shares = {"yes": reply.probability, "no": 1 - reply.probability}
    top = [
        {"token": spelling, "logprob": math.log(max(share * 0.45, 1e-9)), "bytes": []}
        for word, share in shares.items()
        for spelling in (word, f" {word.title()}")
    ]
    top.append({"token": "Not", "logprob": math.log(0.1), "bytes": []})
    return [{"token": reply.text, "logprob": -0.5, "bytes": [], "top_logprobs": top}]


def has_breakpoints(model):
    return bool(re.match(r"gpt-(5\.6|6)", model))


def asks_for_flex(request):
    """OpenAI has that tier only for its newer models."""
    is_flex = request.body.get("service_tier") == "flex"
    require(not is_flex or re.match(r"gpt-[5-9]|o[3-9]", request.model), "Invalid service_tier argument")
    return is_flex


def forced_by(choice):
    """What a `tool_choice` forces, in any format but Gemini's."""
    if isinstance(choice, dict):
        return choice.get("function", choice).get("name") or choice["type"] == "any"
    return choice == "required"


class Chat:
    """Chat Completions. The model's name picks further rules: deepseek-…, gpt-…, mistral-… or OpenRouter's maker/…."""

    name = "chat"

    def read(self, request, ledger):
        body, model = request.body, request.model
        request.messages = body["messages"]
        system = [message for message in request.messages if message["role"] in ("system", "developer")]
        request.system = "\n".join(text_of(message["content"]) for message in system)
        functions = [tool["function"] for tool in body.get("tools", [])]
        request.offer(functions, "parameters", forced_by(body.get("tool_choice")))
        request.max_output = body.get("max_completion_tokens" if re.match(r"gpt-\d", model) else "max_tokens")
        require(request.max_output != 0, "max_tokens must be at least 1")
        require("prewarm" not in body.get("prompt_cache_options", {}), "prewarm is for Responses only")
        request.is_flex = asks_for_flex(request)
        if "gpt-oss" in model:
            effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort", "medium")
            require(effort in ("low", "medium", "high"), "reasoning_effort must be one of low, medium or high")
        switches = [body.get(name) for name in ("thinking", "reasoning", "reasoning_effort")]
        request.add_prefix(body.get("tools", []), system, *switches)
        if "/" in model:
            reasoning = body.get("reasoning", {})
            request.thinks = reasoning.get("enabled") is not False and reasoning.get("effort") != "none"
            request.charges_writes = model.startswith("anthropic/")
            request.caches_at_end = not request.charges_writes or "cache_control" in body
            require(len(body.get("session_id", "")) <= 256, "session_id is too long")
        elif model.startswith("deepseek"):
            request.thinks = body.get("thinking") != {"type": "disabled"}
            require(not (request.thinks and request.forced_tool), "Thinking mode does not support this tool_choice")
        elif has_breakpoints(model):
            require("max_tokens" not in body, "max_tokens is not supported; use max_completion_tokens")
            require(not request.tools or body.get("reasoning_effort") == "none", "tools need reasoning_effort none")
            require(body.get("prompt_cache_options", {}).get("ttl") != "12h", "ttl 12h is for Responses only")

        for message in request.messages[len(system) :]:
            content = blocks_of(message.get("content"))
            calls = [
                (c["id"], c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls", [])
            ]
            images = [decoded(block["image_url"]["url"]) for block in content if block["type"] == "image_url"]
            turn = Turn(message["role"], text_of(content), calls, message.get("tool_call_id"), images)
            if turn.role == "assistant":
                self._check_answer(request, message, turn, ledger)
            if model.startswith("mistral") and turn.role == "user" and request.turns:
                require(request.turns[-1].role != "tool", "Unexpected role 'user' after role 'tool'")
            request.add(message, turn)
        request.check_order()

    def _check_answer(self, request, message, turn, ledger):
        require(turn.text or turn.calls, "an assistant message needs content or tool_calls")
        require(not request.turns or not request.turns[-1].calls, "tool_calls must be followed by tool messages")
        if request.thinks and turn.calls:
            name = "reasoning_details" if "/" in request.model else "reasoning_content"
            given = message.get(name)
            if isinstance(given, list):
                given = [{key: value for key, value in detail.items() if value is not None} for detail in given]
            require(given is not None or "/" in request.model, f"{name} must be passed back")
            require(given == ledger.reasoning.get(turn.calls[0][0], given), f"{name} must be passed back unchanged")

    def write(self, request, reply, ledger, reports_cache):
        bill, model = request.bill, request.model
        calls = [
            {"id": ledger.new_id("call"), "type": "function", "function": {"name": name, "arguments": arguments}}
            for name, arguments in reply.calls
        ]
        message = {"role": "assistant", "content": reply.text or None} | ({"tool_calls": calls} if calls else {})
        if request.thinks:
            detail = {"type": "reasoning.encrypted", "data": ledger.new_id("secret"), "format": "unknown", "index": 0}
            name, thought = ("reasoning_details", [detail]) if "/" in model else ("reasoning_content", THOUGHT)
            message[name] = ledger.reasoning[calls[0]["id"] if calls else None] = thought
        if "image" in request.body.get("modalities", []):
            message["images"] = [{"image_url": {"url": f"data:image/png;base64,{picture_of(reply)}"}}]
        choice = {"index": 0, "message": message, "finish_reason": reply.stop or ("tool_calls" if calls else "stop")}
        if request.body.get("logprobs") and reply.probability is not None:
            choice["logprobs"] = {"content": logprobs_of(reply)}
        usage = {"prompt_tokens": bill.prompt, "completion_tokens": bill.output}
        usage["total_tokens"] = bill.prompt + bill.output
        if reports_cache and model.startswith("deepseek") and "/" not in model:
            usage |= {"prompt_cache_hit_tokens": bill.cached, "prompt_cache_miss_tokens": bill.prompt - bill.cached}
        elif reports_cache:
            usage["prompt_tokens_details"] = {"cached_tokens": bill.cached, "cache_write_tokens": bill.written}
        answer = {"id": ledger.new_id("chat"), "object": "chat.completion", "created": 1, "model": model}
        if "/" in model:
            usage["cost"] = usage["total_tokens"] / 1e6
            answer["provider"] = "Upstream"
        tier = "flex" if request.is_flex else "default"
        return answer | {"choices": [choice], "usage": usage, "service_tier": tier}


class Responses:
    name = "responses"

    def read(self, request, ledger):
        body = request.body
        request.messages = body["input"]
        system = [item for item in request.messages if item.get("role") in ("system", "developer")]
        request.system = body.get("instructions") or "\n".join(text_of(item["content"]) for item in system)
        request.offer(body.get("tools", []), "parameters", forced_by(body.get("tool_choice")))
        request.max_output = body.get("max_output_tokens")
        require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens must be at least 16")
        require(has_breakpoints(request.model) or "prompt_cache_options" not in body, "prompt_cache_options is unknown")
        request.only_caches = body.get("prompt_cache_options", {}).get("prewarm", False)
        request.is_flex = asks_for_flex(request)
        request.thinks = body.get("reasoning", {}).get("effort") != "none"
        require(not (request.thinks and "top_logprobs" in body), "logprobs are not supported with reasoning")
        request.charges_writes = has_breakpoints(request.model)
        request.caches_at_end = body.get("prompt_cache_options", {}).get("mode") != "explicit"
        request.add_prefix(body.get("tools", []), system, body.get("reasoning"), body.get("prompt_cache_key"))
        reasoning = None
        for item in request.messages[len(system) :]:
            kind, turn = item.get("type", "message"), None
            if kind == "reasoning":
                reasoning = item.get("encrypted_content")
                require(reasoning or body.get("store") is not False, "items are not persisted when store is false")
            elif kind == "function_call":
                require(ledger.reasoning.get(item["call_id"], reasoning) == reasoning, "a reasoning item is missing")
                turn = Turn("assistant", calls=[(item["call_id"], item["name"], item["arguments"])])
            elif kind == "function_call_output":
                turn = Turn("tool", text_of(item["output"]), call_id=item["call_id"])
            else:
                content = blocks_of(item["content"])
                images = [decoded(block["image_url"]) for block in content if block["type"] == "input_image"]
                turn = Turn(item["role"], text_of(content), images=images)
            request.add(item, turn)
            request.units[-1].uses_lookback = turn is not None and turn.role != "assistant"
        request.check_order()

    def write(self, request, reply, ledger, reports_cache):
        bill, output = request.bill, []
        ids = [ledger.new_id("call") for _ in reply.calls]
        if request.thinks and not request.only_caches:
            output.append({"type": "reasoning", "id": ledger.new_id("rs"), "summary": []})
            secret = ledger.reasoning[ids[0] if ids else None] = ledger.new_id("secret")
            if "reasoning.encrypted_content" in request.body.get("include", []):
                output[0]["encrypted_content"] = secret
        if reply.text:
            text = {"type": "output_text", "text": reply.text, "annotations": []}
            if "top_logprobs" in request.body and reply.probability is not None:
                text["logprobs"] = logprobs_of(reply)
            message = {"type": "message", "id": ledger.new_id("msg"), "role": "assistant", "status": "completed"}
            output.append(message | {"content": [text]})
        for call_id, (name, arguments) in zip(ids, reply.calls, strict=True):
            call = {"type": "function_call", "id": ledger.new_id("fc"), "call_id": call_id}
            output.append(call | {"name": name, "arguments": arguments})
        usage = {"input_tokens": bill.prompt, "output_tokens": bill.output, "total_tokens": bill.prompt + bill.output}
        if reports_cache:
            usage["input_tokens_details"] = {"cached_tokens": bill.cached, "cache_write_tokens": bill.written}
        ending = {"status": "incomplete", "incomplete_details": {"reason": reply.stop}} if reply.stop else {}
        answer = {"id": ledger.new_id("resp"), "object": "response", "created_at": 1, "model": request.model}
        answer["service_tier"] = "flex" if request.is_flex else "default"
        return answer | {"status": "completed", "error": None, "output": output, "usage": usage} | ending


class Anthropic:
    name = "anthropic"

    def read(self, request, ledger):
        body = request.body
        require("anthropic-version" in request.headers, "anthropic-version: header is required")
        require("max_tokens" in body, "max_tokens: field required")
        require(request.raw.count(b'"cache_control"') <= 4, "a maximum of 4 blocks with cache_control may be provided")
        request.messages, request.max_output = body["messages"], body["max_tokens"]
        request.system = text_of(body.get("system"))
        request.offer(body.get("tools", []), "input_schema", forced_by(body.get("tool_choice")))
        thinking = body.get("thinking", {"type": "disabled" if "-4-" in request.model else "adaptive"})
        request.thinks = thinking["type"] in ("adaptive", "enabled")
        require(request.thinks or "sonnet-5-6" not in request.model, "thinking cannot be disabled on this model")
        require(thinking.get("budget_tokens", -1) < request.max_output, "max_tokens must exceed the thinking budget")
        request.only_caches = request.max_output == 0
        require(not (request.only_caches and request.forced_tool), "max_tokens 0 cannot go with a forced tool")
        require(body.get("service_tier") in (None, "auto", "standard_only"), "service_tier: no such tier")
        cannot_force = request.thinks or re.search("sonnet-5-[56]", request.model)
        require(not (cannot_force and request.forced_tool), "tool_choice may not force a tool here")
        request.charges_writes, request.caches_at_end = True, "cache_control" in body
        request.add_prefix(body.get("tools", []), body.get("system"), thinking, body.get("output_config"))
        for message in request.messages:
            require(message["content"], "all messages must have non-empty content")
            signature = previous = None
            for block in blocks_of(message["content"]):
                turn = None
                if block["type"] == "thinking":
                    require(not is_marked(block), "thinking blocks cannot have cache_control")
                    signature = block["signature"]
                    require(signature == self._signature(request), "The block is bound to a different conversation")
                elif block["type"] == "tool_use":
                    require(isinstance(block["input"], dict), "tool_use.input: should be a valid dictionary")
                    require(ledger.reasoning.get(block["id"], signature) == signature, "thinking must be passed back")
                    turn = Turn("assistant", calls=[(block["id"], block["name"], json.dumps(block["input"]))])
                elif block["type"] == "tool_result":
                    turn = Turn("tool", text_of(block.get("content")), call_id=block["tool_use_id"])
                elif block["type"] == "image":
                    turn = Turn("user", images=[decoded(block["source"]["data"])])
                else:
                    require(block["text"].strip(), "text content blocks must contain non-whitespace text")
                    turn = Turn(message["role"], block["text"])
                request.add([message["role"], request.forced_tool, block], turn)  # Forcing loses the cache.
                is_in_run = block["type"] == previous and previous.startswith("tool_")  # A run counts as one block.
                request.units[-1].uses_lookback, previous = not is_in_run, block["type"]
        request.check_order()

    def _signature(self, request):
        return str(hash(tuple(unit.content for unit in request.units)))

    def write(self, request, reply, ledger, reports_cache):
        bill = request.bill
        calls = [
            {"type": "tool_use", "id": ledger.new_id("toolu"), "name": name, "input": json.loads(arguments)}
            for name, arguments in reply.calls
        ]
        content = ([{"type": "text", "text": reply.text}] if reply.text else []) + calls
        if request.thinks and not request.only_caches:
            signature = ledger.reasoning[calls[0]["id"] if calls else None] = self._signature(request)
            content.insert(0, {"type": "thinking", "thinking": THOUGHT, "signature": signature})
        usage = {"input_tokens": bill.prompt, "output_tokens": bill.output}
        if reports_cache:
            usage["input_tokens"] -= bill.cached + bill.written
            usage |= {"cache_read_input_tokens": bill.cached, "cache_creation_input_tokens": bill.written}
        answer = {"id": ledger.new_id("msg"), "type": "message", "role": "assistant", "model": request.model}
        stop = reply.stop or ("max_tokens" if request.only_caches else "tool_use" if calls else "end_turn")
        return answer | {"content": content, "stop_reason": stop, "usage": usage}


class Gemini:
    name = "gemini"

    def read(self, request, ledger):
        body, config = request.body, request.body.get("generationConfig", {})
        request.model = request.path.rpartition("/")[2].partition(":")[0]
        request.messages, request.max_output = body["contents"], config.get("maxOutputTokens")
        require(request.max_output != 0, "maxOutputTokens must be positive")
        request.is_flex = body.get("serviceTier") == "flex"
        request.system = text_of(body.get("systemInstruction", {}).get("parts"))
        functions = [function for tool in body.get("tools", []) for function in tool["functionDeclarations"]]
        calling = body.get("toolConfig", {}).get("functionCallingConfig", {})
        forced = calling.get("mode") == "ANY" and calling.get("allowedFunctionNames", [True])[0]
        request.offer(functions, "parameters_json_schema", forced)
        takes_minimal = not re.search(r"(3\.[78]-flash|flash-latest|pro)(?!-lite)", request.model)
        require(takes_minimal or "MINIMAL" not in json.dumps(config), "Thinking level MINIMAL is not supported")
        require(not config.get("responseLogprobs"), "Logprobs is not enabled for this model")
        request.add_prefix(body.get("tools", []), None, config.get("thinkingConfig"))
        open_calls = 0
        for message in request.messages:
            parts = message["parts"]
            require(parts, "contents.parts must not be empty")
            results = sum("functionResponse" in part for part in parts)
            require(results == open_calls, "the number of function response parts must equal that of function calls")
            calls = [part for part in parts if "functionCall" in part]
            open_calls = len(calls)
            if calls:
                signature = decoded(calls[0].get("thoughtSignature", ""))
                skip = decoded("skip_thought_signature_validator")
                is_known = signature in (skip, b"skip_thought_signature_validator", *ledger.reasoning.values())
                require(is_known, "Function call is missing a valid thought_signature")
            request.add(message)
            for turn in (self._turn(message.get("role"), part) for part in parts):
                request.turns.append(turn)
                request.units[-1].tokens += turn.tokens
        request.check_order()

    def _turn(self, role, part):
        if call := part.get("functionCall"):
            return Turn("assistant", calls=[(call["name"], call["name"], json.dumps(call["args"]))])
        if result := part.get("functionResponse"):
            return Turn("tool", "".join(map(str, result["response"].values())), call_id=result["name"])
        if "inlineData" in part:
            return Turn("user", images=[decoded(part["inlineData"]["data"])])
        return Turn("assistant" if role == "model" else "user", part["text"])

    def write(self, request, reply, ledger, reports_cache):
        bill = request.bill
        calls = [{"functionCall": {"name": name, "args": json.loads(arguments)}} for name, arguments in reply.calls]
        if calls:
            signature = ledger.new_id("signature")
            ledger.reasoning[signature] = signature.encode()
            calls[0]["thoughtSignature"] = encoded(signature.encode())
        parts = ([{"text": reply.text}] if reply.text else []) + calls
        if request.body.get("generationConfig", {}).get("responseModalities") == ["IMAGE"]:
            parts.append({"inlineData": {"mimeType": "image/png", "data": picture_of(reply)}})
        usage = {"promptTokenCount": bill.prompt, "candidatesTokenCount": bill.output}
        usage["serviceTier"] = "flex" if request.is_flex else "standard"
        if reports_cache and bill.cached:
            usage["cachedContentTokenCount"] = bill.cached
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reply.stop or "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": request.model}


class Decisions:
    name = "decisions"

    def read(self, request, ledger):
        [question] = request.body["questions"].values()
        require(question["type"] == "noul", "only yes-or-no questions are supported")
        request.system = question["instructions"]
        request.add_prefix([], None)
        request.add(request.body["state"], Turn("user", request.body["state"]))

    def write(self, request, reply, ledger, reports_cache):
        answer = {"type": "refusal"} if reply.probability is None else {"type": "noul", "noul": reply.probability}
        usage = {"input_tokens": request.bill.prompt, "output_tokens": 0, "cost": request.bill.prompt * 0.02 / 1e6}
        return {"answers": dict.fromkeys(request.body["questions"], answer), "model": request.model, "usage": usage}


class Transcription:
    name = "transcription"

    def read(self, request, ledger):
        if "/" in request.model:
            request.audio, suffix = decoded(request.body["input_audio"]["data"]), request.body["input_audio"]["format"]
        else:
            request.audio, suffix = request.body["file"].file.read(), request.body["file"].filename.rpartition(".")[2]
            request.body["file"].file.close()
        require(suffix in ("flac", "mp3", "mp4", "mpeg", "m4a", "ogg", "wav", "webm"), "Invalid file format")
        request.turns.append(Turn("user"))

    def write(self, request, reply, ledger, reports_cache):
        return {"text": reply.text}


class Images:
    name = "images"

    def read(self, request, ledger):
        is_openai = request.model.startswith("gpt-image")
        require(not (is_openai and "response_format" in request.body), "Unknown parameter: response_format")
        request.turns.append(Turn("user", request.body["prompt"]))

    def write(self, request, reply, ledger, reports_cache):
        return {"created": 1, "data": [{"b64_json": picture_of(reply)}]}


class Embeddings:
    """A text's vector is the sum of its words' random ones. Words in SYNONYMS share theirs."""

    name = "embeddings"
    SYNONYMS = (("physician", "doctor"), ("automobile", "car"))

    def read(self, request, ledger):
        if "requests" in request.body:
            each = request.body["requests"]
            require(len(each) <= 100, "at most 100 requests can be in one batch")
            require(all(one["model"] in request.path for one in each), "model must match the one in the path")
            texts = [one["content"]["parts"][0]["text"] for one in each]
        else:
            texts = request.body["input"]
            is_refused = "dimensions" in request.body and "text-embedding-3" not in request.model
            require(not is_refused, "This model does not support specifying dimensions.")
        require(texts and all(texts), "input cannot be empty")
        request.add_prefix([], None)
        for text in texts:
            request.add(text, Turn("user", text))

    def write(self, request, reply, ledger, reports_cache):
        vectors = [self.vector(turn.text) for turn in request.turns]
        if "requests" in request.body:
            return {"embeddings": [{"values": vector} for vector in vectors]}
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        return {"data": data, "usage": dict.fromkeys(("prompt_tokens", "total_tokens"), request.bill.prompt)}

    def vector(self, text):
        words = [dict(self.SYNONYMS).get(word, word) for word in re.findall(r"\w+", text.lower())]
        columns = zip(*(hashlib.shake_128(word.encode()).digest(384) for word in ["", *words]), strict=True)
        return [sum(column) - 127.5 * len(column) for column in columns]


FORMATS = {
    "/chat/completions": Chat(),
    "/responses": Responses(),
    "/v1/messages": Anthropic(),
    ":generateContent": Gemini(),
    "/systemone": Decisions(),
    "/audio/transcriptions": Transcription(),
    "/images/generations": Images(),
    "/embeddings": Embeddings(),
    ":batchEmbedContents": Embeddings(),
}
