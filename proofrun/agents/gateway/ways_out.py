"""What an isolated agent may ask of a provider. Anything else could fetch, run or keep something, and is refused.

These are lists of what is allowed, since providers keep adding features. They follow the official SDKs' request types.
"""

import re
from collections.abc import Container, Iterator
from typing import Any

from proofrun.agents.models.conversation import Json
from proofrun.text import shorten

# Each holds settings alone.
_SETTINGS = {
    *("model", "stream", "stream_options", "max_tokens", "max_completion_tokens", "max_output_tokens", "n", "seed"),
    *("temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty", "repetition_penalty"),
    *("logit_bias", "logprobs", "top_logprobs", "stop", "stop_sequences", "response_format", "text", "output_config"),
    *("verbosity", "modalities", "tool_choice", "function_call", "functions", "parallel_tool_calls", "max_tool_calls"),
    *("reasoning", "reasoning_effort", "thinking", "chat_template_kwargs", "include", "truncation", "moderation"),
    *("context_management", "cache_control", "cache_prompt", "prompt_cache_key", "prompt_cache_options"),
    *("prompt_cache_retention", "service_tier", "speed", "inference_geo", "store", "metadata", "client_metadata"),
    *("user", "safety_identifier"),
}
_CONTENT = {"messages", "input", "system", "instructions", "prediction"}
_KINDS_OF_CONTENT = {
    *("message", "text", "input_text", "output_text", "refusal", "content", "search_result", "document", "file"),
    *("input_file", "image", "image_url", "input_image", "input_audio", "base64", "computer_screenshot", "ephemeral"),
    *("thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text", "compaction", "item_reference"),
    *("reasoning.text", "reasoning.summary", "reasoning.encrypted", "function", "custom", "tool_use", "tool_result"),
    *("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output", "direct"),
    *("local_shell_call", "local_shell_call_output", "apply_patch_call", "apply_patch_call_output"),
    *("exec", "create_file", "update_file", "delete_file", "additional_tools"),
    *("char_location", "page_location", "content_block_location", "search_result_location"),
}
_TOOLS_THAT_THE_AGENT_RUNS = re.compile(r"function|custom|local_shell|apply_patch|(bash|text_editor|memory)_\d{8}")
_MEMBERS_OF_A_TOOL = {
    *("type", "name", "description", "function", "custom", "parameters", "input_schema", "output_schema", "format"),
    *("strict", "async", "cache_control", "defer_loading", "allowed_callers", "input_examples", "max_characters"),
    "eager_input_streaming",
}
_CHOICES_OF_NO_ONE_TOOL = ("auto", "any", "none", "required", "tool")
_MODELS_THAT_SEARCH = re.compile(r":online|search|sonar|compound|@preset", re.IGNORECASE)
_STORED_THINGS = {"file_id": "file", "file_ids": "file", "container_id": "container", "audio": "recording"}
# Routers take another destination from headers of their own.
HEADERS = re.compile(r"accept|content-type|user-agent|anthropic-(version|beta)|openai-beta|x-stainless-[a-z-]+")
QUERIES = ("", "beta=true")


def way_out(request: Any, own_ids: Container[str]) -> str | None:
    """Names the first. `own_ids` are those of the responses and items that this case created."""
    if not isinstance(request, dict):
        return "a request that is not one JSON object"
    return next(_in_request(request, own_ids), None)


def _in_request(request: Json, own_ids: Container[str]) -> Iterator[str]:
    if _MODELS_THAT_SEARCH.search(model := str(request.get("model"))):
        yield f"the model {shorten(model, 80)}, which may search the web"
    for name, value in request.items():
        if value is None or (name, value) == ("background", False):
            continue
        if name in _SETTINGS:
            yield from _in_setting(name, value, own_ids) if isinstance(value, dict) else ()
        elif name == "tools":
            yield from _in_tools(value)
        elif name in _CONTENT:
            yield from _in_content(value, name, own_ids)
        elif name != "previous_response_id":
            yield f"the field {shorten(name, 80)}"
        elif str(value) not in own_ids:
            yield "previous_response_id: a stored response that this case did not create"


def _in_setting(name: str, setting: Json, own_ids: Container[str]) -> Iterator[str]:
    if any(str(other) not in own_ids for other in _values(setting, "comparison_response_id")):
        yield f"{name}.comparison_response_id: a stored response that this case did not create"
    if name != "tool_choice":
        return
    for kind in _values(setting, "type"):
        if kind == "allowed_tools":
            for holder in (setting, *_values(setting, "allowed_tools")):
                for tools in _values(holder, "tools") if isinstance(holder, dict) else ():
                    yield from _in_tools(tools)
        elif kind not in _CHOICES_OF_NO_ONE_TOOL:
            yield from _in_tools({"type": kind})


def _in_tools(tools: Any) -> Iterator[str]:
    for tool in tools if isinstance(tools, list) else [tools]:
        kinds = _values(tool, "type") if isinstance(tool, dict) else ["unreadable"]
        if kinds == ["namespace"]:
            yield from (found for inner in _values(tool, "tools") for found in _in_tools(inner))
        # Gemini's own tools have no type and no name.
        elif not kinds and "name" not in tool:
            yield f"the tool {shorten(', '.join(tool), 80)}, which the provider runs"
        else:
            unknown = (kind for kind in map(str, kinds) if not _TOOLS_THAT_THE_AGENT_RUNS.fullmatch(kind))
            yield from (f"the tool {shorten(kind, 80)}, which the provider runs" for kind in unknown)
            # Routers read such a tool from a member beside a function's own.
            others = (name for name in tool if name not in _MEMBERS_OF_A_TOOL)
            yield from (f"the field {shorten(name, 80)} in a tool" for name in others)


def _in_content(value: Any, place: str, own_ids: Container[str]) -> Iterator[str]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _in_content(item, f"{place}[{index}]", own_ids)
    if not isinstance(value, dict):
        return
    for name, member in value.items():
        key, where = name.casefold(), f"{place}.{shorten(name, 40)}"
        if key in _STORED_THINGS and member:
            yield f"{where}: a stored {_STORED_THINGS[key]} that this case did not create"
        elif key == "id" and member and _is_looked_up(value) and str(member) not in own_ids:
            yield f"{where}: a stored item that this case did not create"
        elif any(_is_remote(key, text) for text in (member if isinstance(member, list) else [member])):
            yield f"{where}: a remote address as input"
        elif key == "tools":
            yield from _in_tools(member)
        elif not _is_only_text(name, value):
            yield from _in_content(member, where, own_ids)
    for kind in map(str, _values(value, "type")):
        if kind not in _KINDS_OF_CONTENT:
            yield f"{place}: content of the type {shorten(kind, 80)}"


def _values(table: Json, key: str) -> list[Any]:
    """Servers written in Go read a key in any case."""
    return [value for name, value in table.items() if name.casefold() == key and value is not None]


def _is_only_text(name: str, holder: Json) -> bool:
    """A call's arguments, or what OpenAI's SDK parsed from a reply and sends back beside it."""
    return name in ("parsed", "parsed_arguments") or (name == "input" and holder.get("type") == "tool_use")


def _is_looked_up(item: Json) -> bool:
    """Whether the provider would take the item from its store, since the request does not hold it."""
    kinds = _values(item, "type")
    if "reasoning" in kinds or "compaction" in kinds:
        return not item.get("encrypted_content")
    if not (kinds or item.get("role")):  # A reference may leave its type out.
        return True
    bodies = ("content", "function", "custom", "name", "output", "data", "action", "operation", "tools")
    return "item_reference" in kinds or all(item.get(name) is None for name in bodies)


def _is_remote(key: str, text: Any) -> bool:
    if not isinstance(text, str):
        return False
    if key.endswith(("url", "uri", "urls")) or key in ("image", "images", "video", "file", "input_audio"):
        return not re.match(r"data:[\w.+/-]*;base64,", text)
    return key in ("file_data", "data") and re.match(r"\s*[\w+.-]{2,12}://", text) is not None
