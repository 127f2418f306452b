"""Tests langgraph_app.py. Run as a script, it prints the agent's tools file."""

import json

import openai
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph_app import TOOLS, answer

OUTAGES = (
    openai.APIConnectionError,
    openai.AuthenticationError,
    openai.InternalServerError,
    openai.NotFoundError,
    openai.RateLimitError,
)


def agent(task, tools):
    def with_the_suites_body(tool):
        # A tool may have an async body as well, and that must go too.
        return tool.model_copy(update={"func": lambda **args: tools.call(tool.name, args), "coroutine": None})

    try:
        return answer(task.prompt, [with_the_suites_body(tool) for tool in TOOLS])
    except OUTAGES as error:
        tools.unavailable(error)  # The run stops, ready to resume, and the outage does not count against the agent.


if __name__ == "__main__":
    print(json.dumps([convert_to_openai_tool(tool) for tool in TOOLS], indent=2))
