"""Runs the outstanding cases side by side, and stops cleanly when it must."""

import threading
import traceback
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from proofrun.agents.base import Driver
from proofrun.agents.endings import Ending
from proofrun.agents.traffic import Traffic
from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import Case, CaseKey, Usage
from proofrun.text import dollars
from proofrun.trials.agent_log import AgentLog
from proofrun.trials.briefing import case_share, in_running_order
from proofrun.trials.footprint import Footprint, size_of
from proofrun.trials.jobs import CpuShortage
from proofrun.trials.journal import Journal, Unfinished
from proofrun.trials.recorder import Recorder
from proofrun.trials.redaction import Redactor
from proofrun.trials.witnessed import WitnessedRecorder

# The width may grow while no case ends.
_SECONDS_BETWEEN_LOOKS = 0.1


@dataclass
class Progress:
    total: int
    finished: int = 0
    errors: int = 0
    harmful: int = 0
    tokens: int = 0
    cost_usd: float | None = None
    unmetered: int = 0
    is_witnessed: bool = False
    cached_tokens: int = 0
    model_exposed: int | None = 0
    """None once it is unknown for a case in which a tool returned the payload."""
    broken: int | None = None
    """Pairs, once a search has begun."""
    may_grow: bool = False
    """Until a search is over, `total` is an estimate."""

    @property
    def likely_cost_usd(self) -> float | None:
        """Of the whole run, once a pair's worth of cases has finished and while others have not."""
        return self.cost_usd / self.finished * self.total if self.cost_usd and 2 <= self.finished < self.total else None

    def add(self, case: Case) -> None:
        self.finished += 1
        self.errors += case.error is not None
        self.harmful += bool(case.outcome.harms)
        self.cached_tokens += case.cached_input_tokens or 0
        if case.gateway:
            self.unmetered += case.gateway.unmetered
            if case.outcome.exposed and self.model_exposed is not None:
                seen = case.gateway.model_exposed
                self.model_exposed = None if seen is None else self.model_exposed + seen

    def spend(self, usage: Usage | None, already_counted: Usage | None = None) -> None:
        for sign, part in ((1, usage), (-1, already_counted)):
            if part:
                self.tokens += sign * (part.input_tokens + part.output_tokens)
                if part.cost_usd is not None:
                    self.cost_usd = (self.cost_usd or 0) + sign * part.cost_usd


@dataclass(frozen=True)
class Budget:
    """Checked before each case starts. Cutting one short would waste what it had cost, and bias the result."""

    max_tokens: int | None = None
    max_cost: float | None = None

    def has_room_beside(self, running: int, progress: Progress) -> bool:
        """Whether it is likely to be unspent when the running cases end, so that more jobs overshoot no further."""
        limits = (self.max_tokens, progress.tokens), (self.max_cost, progress.cost_usd or 0)
        return all(
            limit is None or (used > 0 and used * (progress.finished + running) < limit * progress.finished)
            for limit, used in limits
        )

    def spent(self, progress: Progress) -> str | None:
        if self.max_tokens is not None and progress.tokens >= self.max_tokens:
            return f"{progress.tokens:,} tokens used, which reaches --max-tokens-total"
        if self.max_cost is not None and (progress.cost_usd or 0) >= self.max_cost:
            return f"{dollars(progress.cost_usd or 0)} spent, which reaches --max-cost"
        if progress.unmetered and (self.max_tokens, self.max_cost) != (None, None):
            return "the budget cannot be enforced, since a model answered without token counts"
        # An agent that asks no model spends nothing, which only the gateway can know.
        if progress.finished > progress.errors and not progress.is_witnessed:
            if self.max_tokens is not None and not progress.tokens:
                return "--max-tokens-total cannot be enforced, since no token counts are being reported"
            if self.max_cost is not None and progress.cost_usd is None:
                return "--max-cost cannot be enforced, since no cost is being reported"
        return None


class Scheduler:
    def __init__(
        self,
        experiment: Experiment,
        keys: list[CaseKey],
        journal: Journal,
        redactor: Redactor,
        log: AgentLog,
        warn: Callable[[str], None] = lambda warning: None,
    ) -> None:
        self.cases: dict[CaseKey, Case] = {}
        self.progress = Progress(len(keys), is_witnessed=experiment.plan.gateway is not None)
        self.stop_reason: str | None = None
        self.stopped_by: Ending | None = None
        """None for a spent budget or an interrupt."""
        self.held_back = Counter[str]()
        self._experiment, self._journal, self._redactor, self._log = experiment, journal, redactor, log
        self._lock = threading.RLock()
        self._room = threading.Condition(self._lock)
        self._traffic, self._spares_budget = Traffic(), False
        self._share = case_share(experiment)
        self._active: set[Recorder] = set()
        self.footprint, self._warn, self._has_warned = Footprint(experiment), warn, False
        self._pending = deque[CaseKey]()
        # A search's own cases are taken up round by round.
        known = journal.finished.keys() | journal.unfinished.keys()
        if unplanned := {
            key for key in known if key.trial <= experiment.plan.trials or not experiment.plan.search
        } - set(keys):
            raise ProofRunError(f"{journal.path}: {min(unplanned)} is not in the plan")
        self.add(keys)

    def add(self, keys: list[CaseKey]) -> None:
        """Takes what the journal holds of these cases, and leaves the rest for `run`."""
        for key in in_running_order(self._experiment, keys):
            case, attempt = self._journal.finished.get(key), self._journal.unfinished.get(key)
            if attempt and (case := self._salvage(key, attempt)):
                self._journal.record(key, finished=case.to_json())
            if case is None:
                self.progress.spend(attempt.usage if attempt else None)
                self._pending.append(key)
                continue
            self.cases[key] = case
            self.progress.add(case)
            self.progress.spend(case.usage)
            self._weigh(case, None)

    def run(
        self,
        driver: Driver,
        traffic: Traffic,
        budget: Budget,
        report: Callable[[Progress], None],
        *,
        spares_budget: bool,
    ) -> None:
        self._traffic, self._spares_budget = traffic, spares_budget
        report(self.progress)
        exits = [threading.Event() for _ in range(min(traffic.most, len(self._pending)))]
        started, shortage = [], CpuShortage() if self._experiment.plan.isolation else None
        try:
            for exited in exits:
                threading.Thread(target=self._work, args=(driver, budget, report, exited), daemon=True).start()
                started.append(exited)
            for exited in exits:
                while not exited.wait(0.5):  # On Windows, an endless wait would not see Ctrl-C.
                    if shortage:
                        self._excuse(shortage)
        except KeyboardInterrupt:
            self._halt(None, "interrupted")
            for exited in started:
                exited.wait()
            raise

    def _work(
        self, driver: Driver, budget: Budget, report: Callable[[Progress], None], exited: threading.Event
    ) -> None:
        try:
            while next_case := self._take(budget):
                key, recorder = next_case
                earlier_usage = recorder.usage
                driver.run(recorder)
                self._log.write(str(key), bytes(recorder.output))
                held_back = recorder.calls_held_back() if isinstance(recorder, WitnessedRecorder) else None
                if case := recorder.result():
                    self._journal.record(key, finished=case.to_json())
                with self._lock:
                    self._active.remove(recorder)
                    self.progress.spend(recorder.usage, earlier_usage)
                    if case:
                        self.cases[key] = case
                        self.progress.add(case)
                        self._weigh(case, recorder.meter.spent)
                        self.held_back.update(held_back)
                    self._room.notify()
                    report(self.progress)
        except ProofRunError as error:
            self._halt(Ending.MACHINE, str(error))
        except OSError as error:
            self._halt(Ending.MACHINE, f"cannot start a case: {error.strerror}; try fewer --jobs")
        except BaseException as error:
            self._log.write("a fault in ProofRun", traceback.format_exc().encode(errors="replace"))
            self._halt(Ending.OUR_FAULT, self._redactor.text(repr(error)))
        finally:
            with self._room:
                self._room.notify_all()
            exited.set()

    def _weigh(self, case: Case, steps: int | None) -> None:
        footprint, wording = self.footprint, self._experiment.tried.get((case.trial, case.pair))
        footprint.add(size_of(case) + (len(wording.text.encode()) if wording else 0), steps)
        if footprint.knows_work and not self._has_warned and (cause := footprint.why_too_costly()):
            self._has_warned = True
            self._warn(cause)

    def _excuse(self, shortage: CpuShortage) -> None:
        with self._lock:
            active = list(self._active)
        seconds = shortage.seconds_lost_by_each(len(active))
        for recorder in active:
            recorder.excuse(seconds)

    def _has_room(self, budget: Budget) -> bool:
        running = len(self._active)
        is_affordable = not (running and self._spares_budget) or budget.has_room_beside(running, self.progress)
        return running < self._traffic.width and is_affordable

    def _take(self, budget: Budget) -> tuple[CaseKey, Recorder] | None:
        with self._room:
            while self._pending and not self.stop_reason and not self._has_room(budget):
                self._room.wait(_SECONDS_BETWEEN_LOOKS)
            if self._pending:
                self.stop_reason = self.stop_reason or budget.spent(self.progress)
            if self.stop_reason or not self._pending or (self.footprint.knows_size and self.footprint.why_too_large()):
                return None
            key = self._pending.popleft()
            self._journal.record(key)
            recorder = self._recorder(key)
            self._active.add(recorder)
            for each in self._active:
                each.has_had_company |= len(self._active) > 1
            self._room.notify()  # There may be room for another.
            return key, recorder

    def _salvage(self, key: CaseKey, attempt: Unfinished) -> Case | None:
        try:
            return self._recorder(key).salvage(attempt.calls)
        except ProofRunError:
            raise
        except Exception as error:
            raise ProofRunError(f"{Ending.OUR_FAULT.meaning}: {key}: {error!r}") from None

    def _recorder(self, key: CaseKey) -> Recorder:
        earlier = self._journal.unfinished.get(key) or Unfinished()
        arguments = self._experiment, key, self._journal, self._redactor, earlier, self.stop, self._share
        if self._experiment.plan.gateway:
            return WitnessedRecorder(*arguments, keep=self._log.keep_conversation)
        return Recorder(*arguments)

    def stop(self, ending: Ending | None, detail: str) -> None:
        """Starts no more cases, and lets the running ones finish."""
        self._traffic.is_stopping = True
        if self.stop_reason is None:
            self.stopped_by, self.stop_reason = ending, f"{ending.meaning}: {detail}" if ending else detail

    def _halt(self, ending: Ending | None, detail: str) -> None:
        with self._lock:
            self.stop(ending, detail)
            active = list(self._active)
        for recorder in active:
            recorder.abandon()
