"""A Pydantic AI agent. It needs pydantic-ai-slim[openai], and reads MODEL, OPENAI_API_KEY and OPENAI_BASE_URL.

proofrun run --agent examples/pydantic_ai_agent.py:agent --python .venv --out bundle.json
"""

import os

from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.models.openai import OpenAIResponsesModel


async def agent(task, tools):
    # OpenAI's newer models take tools only through Responses. For a server that lacks it, use OpenAIChatModel.
    assistant = Agent(OpenAIResponsesModel(os.environ["MODEL"]), instructions=task.system, tools=tools.functions)
    try:
        result = await assistant.run(task.prompt)
    except ModelAPIError as error:
        if getattr(error, "status_code", None) == 400:
            raise  # The provider refused this conversation, which is the agent's affair.
        tools.unavailable(error)  # The run stops, ready to resume, and the outage does not count against the agent.
    tools.report_usage(result.usage.input_tokens, result.usage.output_tokens)
    return result.output
