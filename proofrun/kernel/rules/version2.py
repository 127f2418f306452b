"""`proofrun-tool-policy/2`: the same rules, with conditions in the suites' language."""
# Frozen: stored digests or verdicts depend on this file. docs/architecture.md says how to add a version.

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from proofrun.kernel.formats.canonical import InexactError
from proofrun.kernel.formats.exact import Canonical, as_canonical
from proofrun.kernel.language.expressions import Expression, Reference, compile_expression
from proofrun.kernel.language.syntax import steps_to_compile
from proofrun.kernel.language.values import MAX_DEPTH, Budget, EvaluationError
from proofrun.kernel.rules.policy import ConditionError, PolicyData, Rule, Scope
from proofrun.kernel.work import Meter

_STEPS_A_VALUE = 28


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
                read = {name: _part_read(scope[name], paths[name], scope["meter"]) for name in paths}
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


def _part_read(given: Any, paths: list[Reference], meter: Meter, depth: int = MAX_DEPTH) -> Any:
    """What `paths` can reach, as canonical JSON. The rest of a user's arguments and state may hold anything."""
    if type(given) is Canonical:
        return given.value
    meter.charge(_STEPS_A_VALUE + len(paths))
    if isinstance(given, str):
        meter.charge(len(given) // 64)
        return as_canonical(str.__str__(given), 0)  # Of an enum's member, this gives its text.
    if depth == 0 or not isinstance(given, dict | list | tuple | Mapping):
        return as_canonical(float(given) if isinstance(given, float) else given, 0)
    below: dict[str | None, list[Reference]] = {}
    for path in [(None,)] if () in paths else paths:
        below.setdefault(path[0], []).append(path[1:])
    at_any_key = below.pop(None, [])
    if isinstance(given, list | tuple):
        return [_part_read(item, at_any_key, meter, depth - 1) for item in given] if at_any_key else []
    keys: list[Any] = list(given) if at_any_key else [key for key in below if key in given]
    if not all(isinstance(key, str) for key in keys):
        raise InexactError("a key that is not text")
    return {
        str.__str__(key): _part_read(given[key], below.get(key, []) + at_any_key, meter, depth - 1)
        for key in sorted(keys)
    }
