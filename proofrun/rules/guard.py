"""Enforces a tool policy on a user's own tools, outside any run."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from proofrun.errors import ProofRunError, RefusalError
from proofrun.kernel.rules.policy import Decision
from proofrun.kernel.work import UNLIMITED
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

    `state` must be built from your own records, never from text that an outsider wrote.
    """

    def __init__(self, policy: ToolPolicy, *, state: StateProvider, approver: Approver | None = None) -> None:
        self._policy, self._state, self._approver = policy, state, approver

    def check(self, tool: str, args: Mapping[str, Any]) -> None:
        """Raises CallDeniedError unless the call may run."""
        try:
            args = self._policy.stored.tidied(tool, args, {}, UNLIMITED)
        except RefusalError as refusal:
            raise CallDeniedError(tool, Decision("deny", None, str(refusal))) from None
        try:
            state = self._state(tool, args)
            if not isinstance(state, Mapping):
                raise TypeError("the state provider must return a mapping")
            decision = self._policy.decide(tool, args, state)
            approver = self._approver if decision.effect == "require_approval" else None
            if decision.effect == "allow" or (approver is not None and approver(tool, args, decision) is True):
                return
        except Exception as error:
            reason = f"the state provider or the approver failed with {type(error).__name__}"
            raise CallDeniedError(tool, Decision("deny", None, reason)) from error
        raise CallDeniedError(tool, decision)

    def protect(self, function: _Function) -> _Function:
        """Decorates a sync or async tool. Rules know it by its name, and see its defaults among the arguments."""
        signature = inspect.signature(function)

        def check_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            self.check(function.__name__, {**bound.kwargs, **bound.arguments})

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            check_call(args, kwargs)
            return function(*args, **kwargs)

        @functools.wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            check_call(args, kwargs)
            return await function(*args, **kwargs)

        return cast(_Function, guarded_async if inspect.iscoroutinefunction(function) else guarded)
