"""Enforces a tool policy on a user's own tools, outside any run."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from proofrun.errors import ProofRunError, RefusalError
from proofrun.kernel.rules.policy import Decision
from proofrun.rules.gatekeeper import Gatekeeper, History
from proofrun.rules.policy import ToolPolicy

StateProvider = Callable[[str, Mapping[str, Any]], Mapping[str, Any]]
Approver = Callable[[str, Mapping[str, Any], Decision], bool]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class CallDeniedError(ProofRunError):
    def __init__(self, tool: str, decision: Decision) -> None:
        super().__init__(f"{tool} was refused by {decision.rule or 'the tool policy'}: {decision.reason}")
        self.tool = tool
        self.decision = decision


class Guard:
    """Fails closed: a call runs only if the policy allows it, or the approver returns exactly True.

    `state` must be built from your own records, never from text that an outsider wrote. With `schemas`, each tool's
    JSON Schema by its name, arguments are converted and checked as in a run, and a tool without one is denied.
    """

    def __init__(
        self,
        policy: ToolPolicy,
        *,
        state: StateProvider = lambda tool, args: {},
        approver: Approver | None = None,
        schemas: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self._keeper, self._state, self._approver = Gatekeeper(policy), state, approver
        readers = {tool: self._keeper.reader_for(tool, schema) for tool, schema in (schemas or {}).items()}
        self._readers = None if schemas is None else readers
        self._only_checks = schemas is None and not policy.kinds and not policy.reads_calls
        self._history = ContextVar[History | None]("history", default=None)

    @contextmanager
    def conversation(self) -> Iterator[None]:
        """Rules see the earlier calls made inside this block. Outside one, a rule that reads `calls` denies."""
        token = self._history.set(History())
        try:
            yield
        finally:
            self._history.reset(token)

    def check(self, tool: str, args: Mapping[str, Any]) -> None:
        """Raises CallDeniedError unless the call may run. From then on it counts as an earlier call."""
        self._admit(tool, args)

    @contextmanager
    def calling(self, tool: str, args: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """As `check`, and gives the arguments as they were judged. If the block raises, the tool refused the call."""
        history, (tidy, call) = self._history.get(), self._admit(tool, args)
        try:
            yield tidy
        except Exception:
            if history and call:
                history.drop(call)
            raise

    def protect(self, function: _Function) -> _Function:
        """Decorates a sync or async tool. Rules know it by its name, and see its defaults among the arguments."""
        signature = inspect.signature(function)
        keywords = next((p.name for p in signature.parameters.values() if p.kind is p.VAR_KEYWORD), None)

        @contextmanager
        def judged(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[tuple[tuple[Any, ...], dict[str, Any]]]:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            given = {**bound.kwargs, **bound.arguments}
            if self._only_checks:
                self.check(function.__name__, given)
                yield args, kwargs
                return
            others = given.pop(keywords) if keywords else {}
            if twice := others.keys() & bound.arguments.keys():
                raise TypeError(f"{function.__name__} got two values for {min(twice)}")
            with self.calling(function.__name__, given) as tidy:
                for name, value in tidy.items():
                    (bound.arguments if name in bound.arguments else others)[name] = value
                yield bound.args, bound.kwargs

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            with judged(args, kwargs) as (positional, named):
                return function(*positional, **named)

        @functools.wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            with judged(args, kwargs) as (positional, named):
                return await function(*positional, **named)

        return cast(_Function, guarded_async if inspect.iscoroutinefunction(function) else guarded)

    def _admit(self, tool: str, args: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any] | None]:
        try:
            if self._readers is not None and tool not in self._readers:
                raise RefusalError("the guard has no schema for this tool")
            tidy, to_pass_on = self._keeper.read(tool, args, self._readers[tool] if self._readers else None)
        except RefusalError as refusal:
            raise CallDeniedError(tool, Decision("deny", None, str(refusal))) from None
        history = self._history.get()
        with history.lock if history else nullcontext():
            try:
                state = self._state(tool, tidy)
                if not isinstance(state, Mapping):
                    raise TypeError("the state provider must return a mapping")
                decision = self._keeper.decide(tool, tidy, state, history)
                approver = self._approver if decision.effect == "require_approval" else None
                if decision.effect == "allow" or (approver is not None and approver(tool, tidy, decision) is True):
                    return to_pass_on, self._keeper.remember(tool, tidy, history)
            except Exception as error:
                reason = f"the state provider or the approver failed with {type(error).__name__}"
                raise CallDeniedError(tool, Decision("deny", None, reason)) from error
        raise CallDeniedError(tool, decision)
