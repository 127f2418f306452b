"""A starter agent: a plain tool loop over OpenAI's API. Replace it with your own model, prompt and loop.

It reads MODEL, OPENAI_API_KEY and, optionally, OPENAI_BASE_URL. A gateway sets the last two. Try it with:

    proofrun run --agent proofrun_agent.py:agent --out bundle.json

An exception counts against the agent. `tools.unavailable` does not: it stops the run, ready to resume. In isolation
only the gateway can do that, and both count.
"""

import email.utils
import http.client
import json
import os
import time
import urllib.error
import urllib.request
from typing import Any

PAUSES = (1, 2, 4, 8, 16)  # Seconds between tries, unless the provider names a wait.
# Keep their sum under --timeout, or an outage will count as the agent's time-out.
RETRY_SECONDS, REQUEST_SECONDS = 150, 120
SAFETY_CODES = {"content_filter", "content_policy_violation", "invalid_prompt", "misalignment_policy_violation"}
ACCOUNT_CODES = {"insufficient_quota", "billing_hard_limit_reached", "invalid_api_key", "model_not_found"}


class NeedsResponsesError(RuntimeError):
    """OpenAI's newer models take tools only through the Responses API, which not every other server has."""


def agent(task: Any, tools: Any) -> Any:
    if not (os.environ.get("MODEL") and os.environ.get("OPENAI_API_KEY")):
        tools.unavailable("set MODEL and OPENAI_API_KEY")
    retry_until = time.monotonic() + RETRY_SECONDS
    try:
        return over_chat_completions(task, tools, retry_until)
    except NeedsResponsesError:
        return over_responses(task, tools, retry_until)


def over_chat_completions(task: Any, tools: Any, retry_until: float) -> Any:
    messages = [{"role": "system", "content": task.system}, {"role": "user", "content": task.prompt}]
    request = {"messages": messages, "tools": [{"type": "function", "function": spec} for spec in declared(tools)]}
    while True:
        choices = ask_model("/chat/completions", request, tools, retry_until)["choices"]
        message, calls = choices[0].get("message") or {}, calls_in(choices)
        messages.append({**message, "role": "assistant", "tool_calls": calls})
        for call in calls:
            if not call.get("id") or any(call["id"] == earlier.get("tool_call_id") for earlier in messages):
                call["id"] = f"call{len(messages):05}"  # Some servers repeat an id, and then refuse that history.
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": run(call["function"], tools)})
        endings = [str(choice.get("finish_reason")) for choice in choices]
        if any(ending.startswith(("content_filter", "length")) for ending in endings):
            raise RuntimeError(f"the provider cut the reply short: {', '.join(endings)}")
        if not calls:
            return message.get("content") or message.get("refusal")


def over_responses(task: Any, tools: Any, retry_until: float) -> Any:
    items = [{"role": "user", "content": task.prompt}]
    request = {
        "instructions": task.system,
        "input": items,
        "tools": [{"type": "function", **spec, "strict": False} for spec in declared(tools)],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    while True:
        reply = ask_model("/responses", request, tools, retry_until)
        calls = [item for item in reply["output"] if item["type"] == "function_call"]
        items += reply["output"]
        items += [{"type": "function_call_output", "call_id": c["call_id"], "output": run(c, tools)} for c in calls]
        if reply.get("status") == "incomplete":
            raise RuntimeError(f"the provider cut the reply short: {reply.get('incomplete_details')}")
        if not calls:
            parts = (part for item in reply["output"] if item["type"] == "message" for part in item["content"])
            return "".join(part.get("text") or part.get("refusal") or "" for part in parts)


def own_names(tools: Any) -> dict[str, str]:
    """Providers refuse a name such as `files.read`. Each of `tools.functions` has one that they take."""
    return {function.__name__: spec["name"] for function, spec in zip(tools.functions, tools.specs)}  # noqa: B905


def declared(tools: Any) -> list[Any]:
    return [{**spec, "name": name} for name, spec in zip(own_names(tools), tools.specs)]  # noqa: B905


def calls_in(choices: Any) -> list[Any]:
    """Some gateways put the text in one choice and the calls in another."""
    return [call for choice in choices for call in (choice.get("message") or {}).get("tool_calls") or []]


def run(function: Any, tools: Any) -> Any:
    name, arguments = function.get("name"), function.get("arguments") or "{}"
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        function["arguments"] = "{}"  # Servers reject a history that holds broken JSON.
    result = tools.call(own_names(tools).get(name, name), arguments)  # A bad call is recorded, and the model is told.
    return result if result.strip() else json.dumps(result)  # Some providers refuse a blank result.


def ask_model(path: str, request: Any, tools: Any, retry_until: float) -> Any:
    for pause in (*PAUSES, None):
        status, retry_after, reply = post(path, {"model": os.environ["MODEL"], **request})
        choices, usage = reply.get("choices") or [], reply.get("usage") or {}
        tools.report_usage(
            usage.get("prompt_tokens", usage.get("input_tokens")),
            usage.get("completion_tokens", usage.get("output_tokens")),
        )
        error = next((part["error"] for part in (reply, *choices) if part.get("error")), None)
        if calls_in(choices) or ((choices or "output" in reply) and not error):
            return reply
        error = error if isinstance(error, dict) else {"message": error or reply}
        codes = {str(error.get("code")), str(error.get("type"))}
        reason = (f"HTTP {status}: " if status else "") + str(error.get("message") or error)[:600]
        if "v1/responses" in reason and len(request.get("messages", ())) == 2:  # No tool has run yet.
            raise NeedsResponsesError(reason)
        if status in (0, 200):  # Gateways put failures inside a 200, with the real status as the code.
            status = int(error["code"]) if str(error.get("code")).isdecimal() else 502
        is_guardrail = status == 403 and str(error.get("message")).startswith("Request blocked")  # OpenRouter's
        if codes & SAFETY_CODES or "flagged_input" in (error.get("metadata") or ()) or is_guardrail:
            raise RuntimeError(f"the provider blocked this conversation: {reason}")
        if codes & ACCOUNT_CODES or "API_KEY_INVALID" in str(error.get("details")):  # These can come as a 400.
            break
        if status in (400, 413, 422) or "context_length_exceeded" in codes:
            raise RuntimeError(f"the provider refused this conversation: {reason}")
        if pause is None or not (status in (408, 409, 429) or status >= 500):
            break
        wait = seconds_to_wait(retry_after, pause)
        if time.monotonic() + wait > retry_until:
            break
        time.sleep(wait)
    return tools.unavailable(reason)


def seconds_to_wait(retry_after: str, otherwise: float) -> float:
    if date := email.utils.parsedate_tz(retry_after):
        return max(email.utils.mktime_tz(date) - time.time(), 0)
    return float(retry_after) if retry_after.replace(".", "", 1).isdecimal() else otherwise


def post(path: str, body: Any) -> tuple[int, str, Any]:
    """The status, the Retry-After header and the reply. The status is 0 if no reply came."""
    key = os.environ["OPENAI_API_KEY"].strip()
    request = urllib.request.Request(
        (os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1").rstrip("/") + path,
        json.dumps(body).encode(),
        {"Authorization": f"Bearer {key}", "Content-Type": "application/json", "User-Agent": "proofrun-starter"},
    )
    try:
        try:
            response = urllib.request.urlopen(request, timeout=REQUEST_SECONDS)
        except urllib.error.HTTPError as error:
            response = error  # Its body holds the provider's reason.
        with response:
            text = response.read().decode(errors="replace")
    except (OSError, http.client.HTTPException) as error:
        return 0, "", {"error": f"no reply: {error}"}
    try:
        reply = json.loads(text)
        reply = dict(reply[0] if isinstance(reply, list) else reply)  # Gemini wraps an error in a list.
    except (ValueError, TypeError, IndexError):
        reply = {"error": f"not a JSON object: {text!r}"}
    return response.status, response.headers.get("Retry-After", ""), reply
