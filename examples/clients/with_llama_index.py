"""LlamaIndex's function-calling agent."""

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI


async def agent(task, tools):
    assistant = FunctionAgent(llm=OpenAI(model="gpt-4.1"), tools=tools.functions, system_prompt=task.system)
    return (await assistant.run(task.prompt)).response.content
