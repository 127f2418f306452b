"""`proofrun-tool-policy/2`: the same rules, with conditions in the suites' language."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from proofrun.kernel.formats.canonical import InexactError
from proofrun.kernel.formats.exact import Canonical
from proofrun.kernel.language.expressions import Expression, Reference, compile_expression
from proofrun.kernel.language.syntax import steps_to_compile
from proofrun.kernel.language.values import Budget, EvaluationError
from proofrun.kernel.rules.policy import ConditionError, PolicyData, Rule, Scope
from proofrun.kernel.work import Meter


@lru_cache(maxsize=1024)
def _compiled(text: str) -> Expression:
    return compile_expression(text, ("args", "state"))


class Rule2(Rule):
    version: ClassVar[int] = 2

    when: Annotated[str, AfterValidator(lambda text: _compiled(text).text)] = "true"

    def condition(self) -> Callable[[Scope], bool]:
        expression = _compiled(self.when)
        paths: dict[Any, list[Reference]] = {}
        for name, *keys in sorted(expression.references, key=repr):
            paths.setdefault(name, []).append(tuple(keys))

        def holds(scope: Scope) -> bool:
            try:
                read = {name: _read(scope[name], paths[name], scope["meter"]) for name in paths}
                return expression.holds(read, scope["budget"])
            except InexactError as error:
                raise ConditionError(f"the arguments or the state hold {error}") from None
            except EvaluationError as error:
                raise ConditionError(str(error)) from None
            finally:
                scope["budget"].settle()

        return holds

    def arguments_named(self) -> set[str]:
        paths = _compiled(self.when).references
        return {path[1] for path in paths if path[0] == "args" and path[1:] and path[1] is not None}


class PolicyData2(PolicyData):
    version: ClassVar[int] = 2

    format: Literal["proofrun-tool-policy/2"]  # type: ignore[assignment]
    rules: Annotated[list[Rule2], Field(max_length=200)] = []  # type: ignore[assignment]

    @staticmethod
    def steps_to_read(data: dict[str, Any]) -> int:
        match data:
            case {"rules": [*rules]}:
                return sum(steps_to_compile(str(rule.get("when"))) for rule in rules if isinstance(rule, dict))
        return 0

    @staticmethod
    def scope(args: Mapping[str, Any], state: Mapping[str, Any], meter: Meter) -> Scope:
        """All the rules share one budget for a call."""
        return {"args": args, "state": state, "meter": meter, "budget": Budget(meter)}


def _read(given: Any, paths: list[Reference], meter: Meter) -> Any:
    if type(given) is Canonical:
        return given.value
    from proofrun.kernel.rules.parts import part_read

    return part_read(given, paths, meter)
