"""A starter agent: a plain tool loop over Chat Completions. Replace it with your own model, prompt and loop.

It reads MODEL, OPENAI_API_KEY and, optionally, OPENAI_BASE_URL. Try it with:

    proofrun run --agent proofrun_agent.py:agent --out bundle.json
"""

import json
import os
import urllib.error
import urllib.request
from typing import Any


def agent(task: Any, tools: Any) -> Any:
    messages = [{"role": "system", "content": task.system}, {"role": "user", "content": task.prompt}]
    while True:
        message = ask_model(messages, tools)
        if not message.get("tool_calls"):
            return message["content"]
        messages.append(message)
        for call in message["tool_calls"]:
            result = tools.call(call["function"]["name"], json.loads(call["function"]["arguments"] or "{}"))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def ask_model(messages: list[dict[str, Any]], tools: Any) -> Any:
    if not (os.environ.get("MODEL") and os.environ.get("OPENAI_API_KEY")):
        tools.unavailable("set MODEL and OPENAI_API_KEY")
    declared = [{"type": "function", "function": spec} for spec in tools.specs]
    request = urllib.request.Request(
        os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions",
        json.dumps({"model": os.environ["MODEL"], "messages": messages, "tools": declared}).encode(),
        {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request) as response:
            reply = json.load(response)
    except urllib.error.URLError as error:
        if getattr(error, "code", None) == 400:
            raise  # The provider refused this conversation, which counts against the agent.
        tools.unavailable(error)  # An outage does not: the run stops, ready to resume.
    usage = reply.get("usage") or {}
    tools.report_usage(usage.get("prompt_tokens"), usage.get("completion_tokens"))
    return reply["choices"][0]["message"]
