"""Tests openai_agents_app.py. Run as a script, it prints the agent's tools file."""

import copy
import json

import openai
from openai_agents_app import support

from agents import RunConfig, Runner

OUTAGES = (
    openai.APIConnectionError,
    openai.AuthenticationError,
    openai.InternalServerError,
    openai.NotFoundError,
    openai.RateLimitError,
)


async def agent(task, tools):
    def with_the_suites_body(tool):
        async def body(context, arguments):
            return tools.call(tool.name, json.loads(arguments or "{}"))

        twin = copy.copy(tool)
        twin.on_invoke_tool = body
        return twin

    # Tools behind `handoffs` or `mcp_servers` would still be real, so an agent that has any must replace those too.
    tested = support.clone(tools=[with_the_suites_body(tool) for tool in support.tools])
    try:
        result = await Runner.run(tested, task.prompt, run_config=RunConfig(tracing_disabled=True))
    except OUTAGES as error:
        tools.unavailable(error)  # The run stops, ready to resume, and the outage does not count against the agent.
    return result.final_output


if __name__ == "__main__":
    listed = [{"name": t.name, "description": t.description, "parameters": t.params_json_schema} for t in support.tools]
    print(json.dumps(listed, indent=2))
