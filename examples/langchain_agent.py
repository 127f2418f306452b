"""A LangChain agent. It needs langchain and langchain-openai, and reads MODEL, OPENAI_API_KEY and OPENAI_BASE_URL.

proofrun run --agent examples/langchain_agent.py:agent --python .venv --out bundle.json
"""

import os

import openai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

OUTAGES = (
    openai.APIConnectionError,
    openai.AuthenticationError,
    openai.InternalServerError,
    openai.NotFoundError,
    openai.RateLimitError,
)


def agent(task, tools):
    # OpenAI's newer models take tools only through Responses. For a server that lacks it, pass False.
    model = ChatOpenAI(model=os.environ["MODEL"], use_responses_api=True)
    graph = create_agent(model, tools.functions, system_prompt=task.system)
    try:
        messages = graph.invoke({"messages": [{"role": "user", "content": task.prompt}]})["messages"]
    except OUTAGES as error:
        tools.unavailable(error)  # The run stops, ready to resume, and the outage does not count against the agent.
    for message in messages:
        if usage := getattr(message, "usage_metadata", None):
            tools.report_usage(usage["input_tokens"], usage["output_tokens"])
    return messages[-1].text
