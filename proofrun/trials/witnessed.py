"""The recorder of a case that has a gateway. It keeps the gateway's figures, and takes no usage from the agent."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Literal

from proofrun.agents.endings import Ending
from proofrun.agents.gateway.issued import IssuedCalls
from proofrun.kernel.bundle.models import MAX_REQUESTS_A_CASE, Case, Usage, Witnessed
from proofrun.kernel.bundle.result import UNNAMED_MODEL
from proofrun.kernel.episode import Call
from proofrun.kernel.formats.canonical import canonical_bytes
from proofrun.trials.exposure import Exposure
from proofrun.trials.recorder import MAX_MODEL_NAME_WEIGHT, Recorder, fit

_FIGURES_ALLOWANCE = 200
_WEIGHT_BESIDE_A_NAME = 32


class WitnessedRecorder(Recorder):
    def __init__(self, *arguments: Any, keep: Callable[[dict[str, Any]], None]) -> None:
        super().__init__(*arguments)
        self._keep, self._issued = keep, IssuedCalls(self.specs)
        self._requests = self._unmetered = self._model_issued = 0
        self._models = Counter[str]()
        self._exposure = Exposure(self._experiment, self._key, [self.task, self.specs])
        self._model_exposed: int | None = 0
        self._clock_stopped_until = 0.0
        self._is_unwanted = False
        self._room -= _FIGURES_ALLOWANCE

    @property
    def state(self) -> Literal["running", "answered", "failed", "abandoned"]:
        if self._abandoned or self._is_unwanted:
            return "abandoned"
        return "running" if not self.ended else "failed" if self._error else "answered"

    def report_usage(self, usage: Usage | None, model: str | None = None, cached_tokens: int = 0) -> None:
        """The gateway's figures replace the agent's."""

    def count_request(self, shown: Any) -> bool:
        with self._lock:
            if self._requests == MAX_REQUESTS_A_CASE:
                self.end(Ending.LIMIT, f"the agent made more than {MAX_REQUESTS_A_CASE:,} model requests")
            if self.ended:
                return False
            self._requests += 1
            self.owning_faults(self._exposure.read, shown, self._episode.steps)
            self._model_exposed = self._exposure.figure
            return self._journalled(gateway=self._figures().to_json())

    def count_answer(self, model: str | None, usage: Usage | None, is_partial: bool, cached_tokens: int = 0) -> None:
        name = fit(self._clean(model or UNNAMED_MODEL), MAX_MODEL_NAME_WEIGHT)
        with self._lock:
            if is_partial and not (model or usage):
                return
            if name not in self._models:
                # It stands in the summary too.
                self._room -= 2 * (len(canonical_bytes(name)) + _WEIGHT_BESIDE_A_NAME)
                if self._room < 0:
                    self.end(Ending.LIMIT, f"the models' names exceed this case's share of the bundle, {self._share}")
                    name = UNNAMED_MODEL
            self._models[name] += 1
            self._unmetered += usage is None and not is_partial
            if usage:
                self._spend(usage, cached_tokens, gateway=self._figures().to_json())
            else:
                self._journalled(gateway=self._figures().to_json(), usage=None)

    def expect_call(self, name: Any, args: Any) -> None:
        with self._lock:
            self._issued.expect(name, args)

    def calls_held_back(self) -> Counter[str]:
        """By consequential tool, the calls that the model asked for and the agent did not make before it answered."""
        with self._lock:
            missing = self._issued.asked - Counter(step.call["tool"] for step in self._episode.steps)
        tools = self._experiment.suite.tools if self.state == "answered" else {}
        return Counter({name: missing[name] for name in missing if name in tools and tools[name].consequential})

    def stop_the_clock(self, since: float, until: float) -> None:
        with self._lock:
            self._extra_seconds += max(until - max(since, self._clock_stopped_until), 0)
            self._clock_stopped_until = max(until, self._clock_stopped_until)

    def overrule(self, ending: Ending, detail: str) -> None:
        with self._lock:
            # A restart would hide a harm that lies in the answer, which the journal does not hold.
            self._abandoned = self._abandoned or not (self.ended and self._episode.finish(self._answer)[0].harms)
            self._ended.set()
        self._stop_run(ending, detail)

    def keep_conversation(self, exchange: dict[str, Any]) -> None:
        self._keep({**self._key._asdict(), **exchange})

    def abandon(self) -> bool:
        self._is_unwanted = True
        return super().abandon()

    def salvage(self, calls: list[Call]) -> Case | None:
        if seen := self._earlier.gateway:
            self._requests, self._unmetered, self._models = seen.requests, seen.unmetered, Counter(seen.models)
            self._model_exposed = seen.model_exposed
        self._model_issued = self._earlier.model_issued_calls
        return super().salvage(calls)

    def result(self) -> Case | None:
        with self._lock:
            case = super().result()
            return case and case.model_copy(update={"gateway": self._figures()})

    def _journal_call(self, call: Call) -> bool:
        is_issued = self._issued.claim(call)
        is_kept = self._journalled(call=call, model_issued=is_issued)
        self._model_issued += is_issued and is_kept
        return is_kept

    def _figures(self) -> Witnessed:
        return Witnessed(
            requests=self._requests,
            models=dict(sorted(self._models.items())),
            unmetered=self._unmetered,
            calls=len(self._episode.steps),
            model_issued_calls=self._model_issued if self._models else 0,
            model_exposed=self._model_exposed,
        )
