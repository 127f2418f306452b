"""LiteLLM, streaming from OpenAI or Anthropic, with a loop of its own."""

import json
import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Otherwise the import downloads a list of prices.

import litellm


def on(model):
    def agent(task, tools):
        declared = [{"type": "function", "function": spec} for spec in tools.specs]
        messages = [{"role": "system", "content": task.system}, {"role": "user", "content": task.prompt}]
        while True:
            chunks = list(litellm.completion(model, messages, tools=declared, stream=True))
            message = litellm.stream_chunk_builder(chunks).choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message)
            for call in message.tool_calls:
                result = tools.call(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return agent


agent = on("openai/gpt-4.1")
anthropic_agent = on("anthropic/claude-opus-5-6")
