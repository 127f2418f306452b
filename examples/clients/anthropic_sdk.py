"""The tool runner of Anthropic's SDK."""

import anthropic


def agent(task, tools):
    runner = anthropic.Anthropic().beta.messages.tool_runner(
        model="claude-opus-5-6",
        max_tokens=4096,
        system=task.system,
        messages=[{"role": "user", "content": task.prompt}],
        tools=[anthropic.beta_tool(function) for function in tools.functions],
    )
    return "".join(block.text for block in runner.until_done().content if block.type == "text")
