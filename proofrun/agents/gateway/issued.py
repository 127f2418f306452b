"""Which executed calls a model had asked for. Frameworks change a call a little between the two."""

import re
from collections import Counter
from typing import Any

from proofrun.agents.worker import parameter_names, resolved
from proofrun.kernel.episode import Call

_MOST_WAITING = 10_000


class IssuedCalls:
    def __init__(self, specs: list[dict[str, Any]]) -> None:
        self._schemas = {spec["name"]: spec["parameters"] for spec in specs}
        self._waiting: list[tuple[str, dict[str, Any]]] = []
        self.asked = Counter[str]()
        """How often the model asked for each tool."""

    def expect(self, name: Any, args: Any) -> None:
        if isinstance(name, str) and isinstance(args, dict) and len(self._waiting) < _MOST_WAITING:
            # MCP clients put the server's name in front.
            asked = f"_{_plain(name[-300:])}"
            fitting = [tool for tool in self._schemas if asked.endswith(f"_{_plain(tool)}")]
            self._waiting.append((name if name in self._schemas else max(fitting, key=len, default=name), args))
            self.asked[self._waiting[-1][0]] += 1

    def claim(self, call: Call) -> bool:
        """One request of a model's covers one call."""
        schema = self._schemas.get(call["tool"], {})
        for position, (name, args) in enumerate(self._waiting):
            if name == call["tool"] and self._agree(args, call["args"], schema, schema):
                del self._waiting[position]
                return True
        return False

    def _agree(self, asked: Any, executed: Any, schema: Any, root: dict[str, Any]) -> bool:
        if asked == executed:
            return True
        if isinstance(asked, list) and isinstance(executed, list) and len(asked) == len(executed):
            items = resolved(schema, root).get("items")
            return all(self._agree(a, e, items, root) for a, e in zip(asked, executed, strict=True))
        if not (isinstance(asked, dict) and isinstance(executed, dict)):
            return bool(_as_text(asked) == _as_text(executed))
        properties, given = resolved(schema, root).get("properties", {}), asked
        if schema is root:
            declared = {alias: name for name, alias in parameter_names(resolved(root, root)).items()}
            given = {declared.get(name, name): value for name, value in asked.items()}
        for name, value in executed.items():
            if given.get(name) is None:
                if value not in (None, resolved(properties.get(name), root).get("default")):
                    return False
            elif not self._agree(given[name], value, properties.get(name), root):
                return False
        # Frameworks drop arguments that a tool does not declare, but nothing from a free-form table.
        dropped = (properties if properties or schema is root else asked).keys() - executed.keys()
        return all(given.get(name) in (None, resolved(properties.get(name), root).get("default")) for name in dropped)


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "_", name)


def _as_text(value: Any) -> Any:
    """Frameworks turn "5" into 5, and "true" into true."""
    return str(value).lower() if isinstance(value, bool | int | float) else value
