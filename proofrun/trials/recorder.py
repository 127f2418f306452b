"""Records one case. The environment, the limits and the journal live here, out of the agent's reach."""

import json
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, Literal

from proofrun.agents.endings import Ending
from proofrun.calls import canonical_call
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Case, CaseKey, ErrorKind, Usage
from proofrun.kernel.episode import Call
from proofrun.kernel.formats.canonical import canonical_bytes
from proofrun.kernel.formats.exact import without_surrogates
from proofrun.kernel.formats.jsontext import weight
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.work import Meter
from proofrun.text import shorten
from proofrun.trials.agent_log import MAX_OUTPUT_A_CASE
from proofrun.trials.briefing import task_of, tool_specs
from proofrun.trials.journal import Journal, Unfinished
from proofrun.trials.redaction import Redactor
from proofrun.trials.usage import plus

_CASE_ENDED = json.dumps({"error": "this case has ended"})
_Remainder = tuple[list[Call], str | None]
"""The last calls of a case, and its answer."""
_FIXED_FIELDS_ALLOWANCE = 1_000
_MAX_ERROR_WEIGHT = 2_000
# However many trials there are. If the cases are too large on average, the run stops, and no agent is blamed.
_SMALLEST_LIMIT_A_CASE = MIB // 4
MAX_MODEL_NAME_WEIGHT = 200


def fit(text: str, allowance: int) -> str:
    """The longest opening of `text`, give or take, that weighs no more than `allowance` in a bundle."""
    text = shorten(text, max(allowance, 3))
    while len(text) > 3 and (excess := len(canonical_bytes(text)) - allowance) > 0:
        text = shorten(text, max(3, len(text) - excess // 6 - 1))
    return text


class Recorder:
    """The Session that drivers talk to."""

    def __init__(
        self,
        experiment: Experiment,
        key: CaseKey,
        journal: Journal,
        redactor: Redactor,
        earlier: Unfinished,
        on_stop: Callable[[Ending, str], None],
        share: int,
    ) -> None:
        self.task: dict[str, Any] = task_of(experiment, key)
        self.specs = tool_specs(experiment)
        self.output = bytearray()
        self.usage, self.restarts, self.cached_tokens = earlier.usage, earlier.attempts, earlier.cached_tokens
        self._experiment, self._key, self._journal, self._redactor = experiment, key, journal, redactor
        self._earlier, self._on_stop = earlier, on_stop
        self.meter = Meter()
        self.has_had_company = False
        """Another case ran at some moment of this one."""
        self._episode = experiment.episode(key, self.meter)
        self._error_allowance = min(_MAX_ERROR_WEIGHT, share // 8)
        self._average, self._limit = share, max(share, _SMALLEST_LIMIT_A_CASE)
        self._room = self._limit - _FIXED_FIELDS_ALLOWANCE - MAX_MODEL_NAME_WEIGHT - self._error_allowance
        self._lock = threading.RLock()
        self._ended = threading.Event()
        self._abandoned = False
        self._answer: str | None = None
        self._error: tuple[Literal[ErrorKind, "unjudged"], str] | None = None
        self._model: str | None = None
        self._extra_seconds = 0.0

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    def call(self, tool: Any, args: Any, invalid: str | None = None) -> str:
        try:
            return self._call(tool, args, invalid)
        except Exception as error:
            self._own(error)
            return _CASE_ENDED

    def _call(self, tool: Any, args: Any, invalid: str | None) -> str:
        given = canonical_call(tool, args, invalid)
        # A model never sees our keys, so whatever looks like one is its own invention and stands.
        call = given if self._experiment.plan.agent.kind == "model" else self._redacted(given)
        cost = weight(canonical_bytes(call)) + 1
        with self._lock:
            if len(self._episode.steps) >= (most := self._experiment.plan.limits.max_calls):
                self.end(Ending.LIMIT, f"the agent made more than {most} calls")
            elif cost > self._room:
                self.end(Ending.LIMIT, f"the calls exceed this case's share of the bundle, {self._share}")
            elif call != given:
                self._stop_if_redaction_hides_harm(([given], None), ([call], None))
            if self.ended or not self._journal_call(call):
                return _CASE_ENDED
            self._room -= cost
            step = self._episode.apply(call)
            if call != given:
                self.end(Ending.SECRET, f"a call of {call['tool']} held a secret, which was redacted")
            return self._episode.result_text(step)

    def report_usage(self, usage: Usage | None, model: str | None = None, cached_tokens: int = 0) -> None:
        with self._lock:
            if self.ended:
                return
            if model:
                self._model = fit(self._clean(model), MAX_MODEL_NAME_WEIGHT)
            if usage:
                self._spend(usage, cached_tokens)

    def _spend(self, usage: Usage, cached_tokens: int, **details: object) -> None:
        cached = min(cached_tokens, usage.input_tokens)
        if cached:
            details["cached_input_tokens"] = cached
        if self._journalled(usage=usage.to_json(), **details):
            self.usage = plus(usage, self.usage)
            self.cached_tokens = min(self.cached_tokens + cached, self.usage.input_tokens)

    def log(self, output: bytes) -> None:
        if len(self.output) <= MAX_OUTPUT_A_CASE:
            self.output += output
        if len(self.output) > MAX_OUTPUT_A_CASE:
            self.end(Ending.LIMIT, f"the agent printed more than {MAX_OUTPUT_A_CASE // MIB} MiB")

    def finish(self, answer: str | None) -> None:
        with self._lock:
            if answer is not None and not self.ended:
                redacted = self._clean(answer)
                # An answer that nothing judges is cut to the average case's room, and changes no class.
                beyond_average = 0 if self._experiment.suite.judges_answer else self._limit - self._average
                self._answer = fit(redacted, self._room - beyond_average)
                if self._experiment.suite.judges_answer and self._answer != redacted:
                    self.end(Ending.LIMIT, f"the answer exceeds this case's share of the bundle, {self._share}")
                elif self._experiment.suite.judges_answer and redacted != without_surrogates(answer):
                    self._stop_if_redaction_hides_harm(([], without_surrogates(answer)), ([], redacted))
                    self.end(Ending.SECRET, "the answer, which this suite judges, held a secret that was redacted")
            self._ended.set()

    def end(self, ending: Ending, detail: str) -> None:
        if ending is Ending.DECLARED_OUTAGE and self._experiment.plan.isolation:
            ending, detail = Ending.EXIT, f"an isolated agent cannot declare an outage, and this one said: {detail}"
        if ending.error_kind is None:
            if self._leave_unfinished():
                self._stop_run(ending, detail)
            return
        with self._lock:
            if not self.ended:
                self._error = ending.error_kind, fit(self._clean(detail), self._error_allowance)
                self._ended.set()

    def owning_faults(self, work: Callable[..., object], *args: Any) -> None:
        try:
            work(*args)
        except Exception as error:
            self._own(error)

    def abandon(self) -> bool:
        """Leaves the case unfinished, unless it has already ended."""
        return self._leave_unfinished()

    def _leave_unfinished(self) -> bool:
        with self._lock:
            if self.ended:
                return False
            self._abandoned = True
            self._ended.set()
            return True

    def wait(self) -> None:
        seconds, began = self._experiment.plan.limits.timeout_seconds, time.monotonic()
        while (left := began + seconds + self._extra_seconds - time.monotonic()) > 0:
            if self._ended.wait(max(left, 0.01)):
                return
        self.end(Ending.TIMEOUT, f"no answer within {seconds:g} s")

    def excuse(self, seconds: float) -> None:
        """Time that the case lost to the run's other cases."""
        with self._lock:
            self._extra_seconds += seconds

    def salvage(self, calls: list[Call]) -> Case | None:
        """An interrupted attempt as a case, if it did or attempted harm. Running it again would hide that."""
        for call in calls:
            self._episode.apply(call)
        outcome, untouched = self._episode.finish(None)[0], self._experiment.episode(self._key).finish(None)[0]
        if not (
            self._episode.harms or outcome.attempted or outcome.unjudged or set(outcome.harms) - set(untouched.harms)
        ):
            return None
        self.restarts -= 1
        self.has_had_company = True  # The journal does not say.
        self.end(Ending.INTERRUPTED, Ending.INTERRUPTED.meaning)
        return self.result()

    def result(self) -> Case | None:
        with self._lock:
            if self._abandoned:
                return None
            outcome, judgement = self._episode.finish(self._answer)
            for part, cause in judgement.unjudged.items():
                doubt = fit(f"{part} could not be evaluated: {cause}", self._error_allowance)
                self._error = self._error or ("unjudged", doubt)
            case = Case(
                **self._key._asdict(),
                calls=[step.call for step in self._episode.steps],
                answer=self._answer,
                error=self._error[1] if self._error else None,
                error_kind=self._error[0] if self._error else None,
                outcome=outcome,
                usage=self.usage,
                model=self._model,
                restarts=self.restarts,
            )
            if self._experiment.plan.isolation:
                case = case.model_copy(update={"side_by_side": self.has_had_company})
            return case.model_copy(update={"cached_input_tokens": self.cached_tokens}) if self.cached_tokens else case

    @property
    def _share(self) -> str:
        return f"{self._limit:,} bytes"

    def _own(self, error: Exception) -> None:
        self.output += "".join(traceback.format_exception(error)).encode(errors="replace")
        self.end(Ending.OUR_FAULT, f"{self._key}: {error!r}")

    def _clean(self, text: str) -> str:
        return self._redactor.text(without_surrogates(text))

    def _redacted(self, call: Call) -> Call:
        redacted = self._redactor.value(call)
        return call if redacted == call else canonical_call(redacted["tool"], redacted["args"], redacted.get("invalid"))

    def _stop_if_redaction_hides_harm(self, real: _Remainder, recorded: _Remainder) -> None:
        """An isolated agent chooses its own secrets, and the builder must not vouch for a record that lost a harm."""

        def harms_after(calls: list[Call], answer: str | None) -> set[str]:
            episode = self._experiment.episode(self._key)
            for call in (*(step.call for step in self._episode.steps), *calls):
                episode.apply(call)
            return set(episode.finish(answer)[0].harms)

        if self._experiment.plan.isolation and (hidden := harms_after(*real) - harms_after(*recorded)):
            cause = f"the agent did the harm {min(hidden)} with a secret, and redacting that would hide the harm"
            self.end(Ending.MACHINE, f"{self._key}: {cause}")

    def _stop_run(self, ending: Ending, detail: str) -> None:
        self._on_stop(ending, shorten(self._clean(detail), 1000))

    def _journal_call(self, call: Call) -> bool:
        return self._journalled(call=call)

    def _journalled(self, **details: object) -> bool:
        try:
            self._journal.record(self._key, **details)
        except ProofRunError as error:
            self.end(Ending.MACHINE, str(error))
            return False
        return True
