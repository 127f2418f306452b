"""What the gateway knows of providers' requests. It follows the official SDKs' types, and routers' documentation.

Nothing breaks when these lists fall behind: `ways_out` says what happens to a name that is in none of them.
"""

import re

# Each holds settings alone.
SETTINGS = {
    *("stream", "stream_options", "max_tokens", "max_completion_tokens", "max_output_tokens", "n", "seed"),
    *("temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty", "repetition_penalty"),
    *("logit_bias", "logprobs", "top_logprobs", "stop", "stop_sequences", "response_format", "text", "output_config"),
    *("verbosity", "modalities", "audio", "function_call", "functions", "parallel_tool_calls", "max_tool_calls"),
    *("reasoning", "reasoning_effort", "thinking", "output_format", "include", "truncation", "moderation"),
    *("context_management", "compaction", "cache_control", "prompt_cache_key", "prompt_cache_options"),
    *("prompt_cache_retention", "service_tier", "speed", "inference_geo", "store", "metadata", "client_metadata"),
    *("user", "safety_identifier", "access_programs", "billing_policy", "server_timeout_minutes"),
    # Of compatible servers and routers.
    *("chat_template_kwargs", "cache_prompt", "enable_thinking", "thinking_budget", "include_reasoning", "top_a"),
    *("reasoning_format", "repeat_penalty", "min_tokens", "random_seed", "safe_prompt", "grammar", "guided_json"),
    *("structured_outputs", "provider", "transforms", "usage"),
}
CONTENT = {"messages", "input", "system", "instructions", "prediction", "image"}
# Each names something that the provider has kept from an earlier request.
CONTINUATIONS = {"previous_response_id", "thread", "diagnostics", "resumption", "fallback_credit_token"}
OTHER_MODELS = {"fallbacks", "models"}
FIELDS_THAT_LEAD_OUT = {
    *("web_search_options", "search_parameters", "enable_search", "plugins", "data_sources", "mcp_servers"),
    *("background", "conversation", "container", "prompt", "preset"),
}
MODELS_THAT_SEARCH = re.compile(
    r":online|@preset|(?<!re)search|(deep|exa)-research|(?<![a-z])(sonar|compound)(?![a-z])", re.IGNORECASE
)

# The agent runs these, or they only look through the tools that the request lists.
HARMLESS_TOOLS = re.compile(
    r"function|custom|local_shell|apply_patch|clock|computer|computer_use_preview|tool_search"
    r"|(bash|text_editor|memory|computer|(computer|browser)_toolset|wait)_\d{8}|tool_search_tool_(regex|bm25)(_\d{8})?"
)
# Their versions, calls and results have names that start alike.
TOOLS_THAT_THE_PROVIDER_RUNS = re.compile(
    r"(web|file|google|x)_?search|web_fetch|url_?context|mcp|code_?(interpreter|execution)|image_generation|advisor",
    re.IGNORECASE,
)
MEMBERS_OF_A_TOOL = {
    *("type", "name", "description", "function", "custom", "parameters", "input_schema", "output_schema", "format"),
    *("strict", "async", "cache_control", "defer_loading", "allowed_callers", "input_examples", "max_characters"),
    *("eager_input_streaming", "execution", "max_wait_seconds", "configs", "enable_zoom", "display_number"),
    *("display_width", "display_height", "display_width_px", "display_height_px"),
}
CHOICES_OF_NO_ONE_TOOL = ("auto", "any", "none", "required", "tool")

KINDS_OF_CONTENT = {
    *("message", "text", "input_text", "output_text", "refusal", "content", "search_result", "document", "file"),
    *("input_file", "image", "image_url", "input_image", "input_audio", "base64", "computer_screenshot", "ephemeral"),
    *("thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text", "compaction", "item_reference"),
    *("reasoning.text", "reasoning.summary", "reasoning.encrypted", "function", "custom", "tool_use", "tool_result"),
    *("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output", "direct"),
    *("local_shell_call", "local_shell_call_output", "apply_patch_call", "apply_patch_call_output"),
    *("shell_call", "shell_call_output", "computer_call", "computer_call_output", "clock_call_output", "exit"),
    *("exec", "create_file", "update_file", "delete_file", "additional_tools", "configuration_update", "json_schema"),
    *("tool_search_call", "tool_search_output", "tool_search_tool_search_result", "tool_reference", "namespace"),
    *("tool_addition", "tool_removal", "tool_definition", "compaction_trigger"),
    *("char_location", "page_location", "content_block_location", "search_result_location"),
}
# Members that no provider follows: a call's arguments, a schema, what OpenAI's SDK parsed from a reply, and Codex's
# notes. Some are plain data only within content of one type.
PLAIN_DATA = {"parsed", "parsed_arguments", "internal_chat_message_metadata_passthrough"}
PLAIN_DATA_WITHIN = {
    "tool_use": "input",
    "server_tool_use": "input",
    "tool_search_call": "arguments",
    "json_schema": "schema",
}
STORED_THINGS = {"file_id": "file", "file_ids": "file", "container_id": "container", "audio": "recording"}
