"""`proofrun-tool-policy/3`: format 3's language, the earlier calls, and kinds by which arguments are tidied."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from proofrun.errors import RefusalError
from proofrun.kernel.formats.model import Kinds, Root
from proofrun.kernel.language.expressions import Compiler
from proofrun.kernel.language.kinds import tidied
from proofrun.kernel.language.values import Budget, EvaluationError
from proofrun.kernel.language.version3 import STEPS_A_CALL, Compiler3
from proofrun.kernel.rules.version2 import PolicyData2, Rule2
from proofrun.kernel.work import Meter


class Rule3(Rule2):
    version: ClassVar[int] = 3
    names: ClassVar[tuple[str, ...]] = ("args", "state", "calls")
    compiler: ClassVar[type[Compiler]] = Compiler3


class PolicyData3(PolicyData2):
    version: ClassVar[int] = 3
    steps_a_call: ClassVar[int] = STEPS_A_CALL

    format: Literal["proofrun-tool-policy/3"]  # type: ignore[assignment]
    rules: Annotated[list[Rule3], Field(max_length=200)] = []  # type: ignore[assignment]
    root: Root | None = None
    kinds: Annotated[dict[str, Kinds], Field(max_length=200)] = {}

    def tidied(self, tool: str, args: Mapping[str, Any], already: Mapping[str, str], meter: Meter) -> dict[str, Any]:
        kinds = {name: kind for name, kind in self.kinds.get(tool, {}).items() if name not in already}
        budget = Budget(meter, STEPS_A_CALL)
        try:
            return tidied(args, kinds, self.root, budget)
        except EvaluationError as error:
            raise RefusalError(f"the arguments cannot be read: {error}") from None
        finally:
            budget.settle()

    def contradiction(self, kinds: Mapping[str, Mapping[str, str]], root: str | None) -> str | None:
        for tool, own in self.kinds.items():
            for name, kind in own.items():
                if (given := kinds.get(tool, {}).get(name, kind)) != kind:
                    return f"kinds.{tool[:130]}.{name[:100]} is {kind}, and the suite's is {given}"
                if kind == "path" and name in kinds.get(tool, {}) and self.root != root:
                    return f"its root is {self.root or 'not given'}, and the suite's is {root or 'not given'}"
        return None
