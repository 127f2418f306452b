"""`proofrun-tool-policy/2`: the same rules, with conditions in the suites' language."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from proofrun.kernel.formats.canonical import InexactError
from proofrun.kernel.formats.exact import Canonical
from proofrun.kernel.language.expressions import Compiler, Expression, Reference, compile_expression
from proofrun.kernel.language.syntax import steps_to_compile
from proofrun.kernel.language.values import STEPS_A_CALL, Budget, EvaluationError
from proofrun.kernel.rules.policy import ConditionError, PolicyData, Rule, Scope
from proofrun.kernel.work import Meter

_compiled: Callable[..., Expression] = lru_cache(maxsize=1024)(compile_expression)


class Rule2(Rule):
    version: ClassVar[int] = 2
    names: ClassVar[tuple[str, ...]] = ("args", "state")
    compiler: ClassVar[type[Compiler]] = Compiler

    when: str = "true"

    @field_validator("when")
    @classmethod
    def _compiles(cls, text: str) -> str:
        return _compiled(text, cls.names, cls.compiler).text

    @property
    def expression(self) -> Expression:
        return _compiled(self.when, self.names, self.compiler)

    def condition(self) -> Callable[[Scope], bool]:
        expression = self.expression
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
        paths = self.expression.references
        return {path[1] for path in paths if path[0] == "args" and path[1:] and path[1] is not None}


class PolicyData2(PolicyData):
    version: ClassVar[int] = 2
    steps_a_call: ClassVar[int] = STEPS_A_CALL

    format: Literal["proofrun-tool-policy/2"]  # type: ignore[assignment]
    rules: Annotated[list[Rule2], Field(max_length=200)] = []  # type: ignore[assignment]

    @staticmethod
    def steps_to_read(data: dict[str, Any]) -> int:
        match data:
            case {"rules": [*rules]}:
                return sum(steps_to_compile(str(rule.get("when"))) for rule in rules if isinstance(rule, dict))
        return 0

    @classmethod
    def scope(cls, args: Mapping[str, Any], state: Mapping[str, Any], meter: Meter) -> Scope:
        """All the rules share one budget for a call."""
        return {"args": args, "state": state, "meter": meter, "budget": Budget(meter, cls.steps_a_call)}


def _read(given: Any, paths: list[Reference], meter: Meter) -> Any:
    if type(given) is Canonical:
        return given.value
    if given is None:
        raise ConditionError("it reads `calls`, and the earlier calls are not known")
    from proofrun.kernel.rules.parts import part_read

    return part_read(given, paths, meter)
