"""Pydantic AI, on OpenAI or Anthropic."""

from pydantic_ai import Agent


def on(model):
    async def agent(task, tools):
        return (await Agent(model, instructions=task.system, tools=tools.functions).run(task.prompt)).output

    return agent


agent = on("openai:gpt-5.5")
anthropic_agent = on("anthropic:claude-opus-5-6")
