"""OpenAI's Agents SDK, on the Responses API or on streamed Chat Completions."""

from openai import AsyncOpenAI

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled

set_tracing_disabled(True)  # Traces go to OpenAI's own address, and would hold the suite's tasks.


def assistant(task, tools, model):
    functions = [function_tool(function) for function in tools.functions]
    return Agent(name="Assistant", instructions=task.system, model=model, tools=functions)


async def agent(task, tools):
    return (await Runner.run(assistant(task, tools, "gpt-5.5"), task.prompt)).final_output


async def chat_agent(task, tools):
    model = OpenAIChatCompletionsModel("gpt-4.1", AsyncOpenAI())
    result = Runner.run_streamed(assistant(task, tools, model), task.prompt)
    async for _ in result.stream_events():
        pass
    return result.final_output
