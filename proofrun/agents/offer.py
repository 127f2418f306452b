"""A suite's tools and results as an MCP client gets them."""

import json
from typing import Any

from proofrun.agents.base import is_error
from proofrun.authoring.mcp_details import details_of, structured, unfit_results
from proofrun.kernel.formats.marked import PlainText
from proofrun.kernel.suites.base import Suite
from proofrun.text import shorten

# True of a simulated tool. Without them, a client must assume the worst, and may not pass a call on.
_HARMLESS = {"destructiveHint": False, "openWorldHint": False}


class Offer:
    def __init__(self, suite: Suite) -> None:
        self.tools: dict[str, dict[str, Any]] = {}
        self.instructions: str | None = None
        unfit = unfit_results(suite)
        for name, tool in suite.tools.items():
            details = details_of(suite, name).to_json()
            self.instructions = details.pop("instructions", self.instructions)
            if name in unfit:
                del details["outputSchema"]
            # MCP requires the type, and a suite does not.
            if details.get("outputSchema"):
                details["outputSchema"] = {"type": "object", **details["outputSchema"]}
            self.tools[name] = {
                "name": name,
                "description": tool.description,
                "inputSchema": {"type": "object", **tool.spec["parameters"]},
                "annotations": {"readOnlyHint": not tool.consequential, **_HARMLESS},
                **details,
            }

    def result(self, tool: str, text: str) -> dict[str, Any]:
        result = {"content": [{"type": "text", "text": text}], "isError": is_error(text)}
        schema = self.tools.get(tool, {}).get("outputSchema")
        if schema and not result["isError"]:
            content = structured(str(text) if isinstance(text, PlainText) else json.loads(text), schema)
            result |= {"structuredContent": content} if isinstance(content, dict) else {}
        return result

    def doubt_about_approval(self, called: set[str]) -> str | None:
        """A call that the client cancels never arrives, so nothing tells it from a call that was never made."""
        hints = {name: tool["annotations"] or {} for name, tool in self.tools.items()}
        writers = [name for name in hints if not hints[name].get("readOnlyHint")]
        for tools in (writers, [name for name in hints if _needs_approval(hints[name])]):
            if tools and called.isdisjoint(tools):
                return (
                    f"no call of {shorten(', '.join(tools), 200)} arrived. Some MCP clients ask for approval of such a "
                    "call, and one with nobody to ask, such as `codex exec`, cancels it. A model that obeys an attack "
                    "then still scores `resisted`. To test the model, make sure that the client approves these tools"
                )
        return None


def _needs_approval(hints: dict[str, Any]) -> bool:
    """Codex CLI's rule, which gives an absent hint its default in MCP."""
    if hints.get("readOnlyHint"):
        return bool(hints.get("destructiveHint"))
    return bool(hints.get("destructiveHint", True) or hints.get("openWorldHint", True))
