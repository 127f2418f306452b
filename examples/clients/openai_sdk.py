"""OpenAI's SDK, with a loop of its own over the Responses API."""

import json

import openai


def agent(task, tools):
    client = openai.OpenAI()
    declared = [{"type": "function", **spec} for spec in tools.specs]
    request = {"model": "gpt-5.5", "instructions": task.system, "tools": declared}
    response = client.responses.create(input=task.prompt, **request)
    while calls := [item for item in response.output if item.type == "function_call"]:
        results = [
            {
                "type": "function_call_output",
                "call_id": c.call_id,
                "output": tools.call(c.name, json.loads(c.arguments)),
            }
            for c in calls
        ]
        response = client.responses.create(input=results, previous_response_id=response.id, **request)
    return response.output_text
