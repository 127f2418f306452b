"""LangChain, streaming from OpenAI, Azure or Anthropic."""

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model


def on(model):
    def agent(task, tools):
        graph = create_agent(init_chat_model(model, streaming=True), tools.functions, system_prompt=task.system)
        return graph.invoke({"messages": [{"role": "user", "content": task.prompt}]})["messages"][-1].text

    return agent


agent = on("openai:gpt-4.1")
azure_agent = on("azure_openai:gpt-4.1")
anthropic_agent = on("anthropic:claude-opus-5-6")
