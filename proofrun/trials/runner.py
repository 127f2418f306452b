"""One run, from a plan to a bundle or a shard on disk."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from proofrun.agents.endings import Owner
from proofrun.agents.models.failures import OutageError
from proofrun.agents.models.keys import key_variable
from proofrun.agents.surroundings import INHERITED, Surroundings
from proofrun.bundle.document import Shard, format_of
from proofrun.bundle.replay import assemble
from proofrun.bundle.shards import assemble_shard, keys_of
from proofrun.errors import ProofRunError
from proofrun.formats.writing import write_atomically
from proofrun.kernel.bundle.experiment import Experiment
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES, AttackerReply, Case, CaseKey, Try
from proofrun.kernel.bundle.plan import provider_of
from proofrun.kernel.bundle.search import Course, Due
from proofrun.kernel.formats.jsontext import weight
from proofrun.kernel.formats.text import MIB
from proofrun.kernel.work import Meter
from proofrun.text import count
from proofrun.trials.agent_log import AgentLog
from proofrun.trials.briefing import attacker_of, tries_a_pair
from proofrun.trials.drivers import driver_for
from proofrun.trials.footprint import NEEDS_THE_FLAG, is_readable
from proofrun.trials.jobs import is_auto, traffic_for
from proofrun.trials.journal import Header, Journal
from proofrun.trials.options import RunOptions as RunOptions
from proofrun.trials.redaction import Redactor, public_in
from proofrun.trials.rounds import Rounds, require_known_attacker
from proofrun.trials.scheduler import Progress, Scheduler
from proofrun.trials.searching import remarks_on, started_attacker

_SECONDS_WORTH_A_HINT = 60


class RunStoppedError(ProofRunError):
    def __init__(self, reason: str, kept: str, *, may_pass: bool) -> None:
        """`may_pass` says that the run had been working, and stopped for an outage."""
        super().__init__(f"the run stopped: {reason}. {kept}; add --resume to go on")
        self.reason, self.may_pass = reason, may_pass


def redactor_for(
    experiment: Experiment,
    api_key_env: str | None,
    surroundings: Surroundings = INHERITED,
    attacker_key_env: str | None = None,
) -> Redactor:
    keyed = (provider_of(experiment.plan), api_key_env), (attacker_of(experiment.plan), attacker_key_env)
    names = filter(None, [key_variable(provider, named) if provider else named for provider, named in keyed])
    return Redactor(os.environ, public_in(experiment.suite), names, surroundings.variables)


def run(
    experiment: Experiment,
    options: RunOptions,
    report: Callable[[Progress], None] = lambda progress: None,
    notify: Callable[[str], None] = lambda note: None,
) -> bytes:
    """Writes the result and returns its bytes. On any error or interrupt, the journal stays for a resume."""
    require_known_attacker(experiment.plan)
    journal = Journal(options.out)
    _check_destination(options, journal)
    redactor = redactor_for(experiment, options.api_key_env, options.surroundings, options.attacker_key_env)
    log = AgentLog(options.log_path, redactor, options.conversations_path if options.conversations else None)
    if not journal.path.exists():
        log.discard_earlier()
    keys = keys_of(experiment, options.shard)
    is_searching = experiment.plan.search is not None and (options.shard is None or options.shard.index == 1)
    with ExitStack() as cleanup:
        cleanup.callback(log.close)
        attacker = started_attacker(experiment, options, redactor, cleanup) if is_searching else None
        traffic = traffic_for(experiment.plan, options.jobs)
        driver = driver_for(experiment, options, log, cleanup, traffic, lambda note: notify(redactor.text(note)))
        cleanup.callback(driver.close)
        try:
            driver.start()
        except ProofRunError as error:
            raise ProofRunError(redactor.text(str(error))) from None
        if driver.note:
            notify(driver.note)
        cleanup.callback(journal.close, discard=False)
        # Asked again under the lock, since another run may have started or finished while the agent loaded.
        _require_unfinished(options, journal, has_journal=journal.lock())
        plan = journal.open(
            Header(
                format=format_of("journal", experiment.plan),
                plan=experiment.plan,
                origin=options.origin,
                shard=options.shard,
                agent_fingerprint=driver.fingerprint,
            )
        )
        if plan.engine != experiment.plan.engine:
            notify(f"{journal.path} was started by {plan.engine}, and the result will say so")
            experiment = replace(experiment, plan=plan)
        scheduler = Scheduler(experiment, keys, journal, redactor, log, notify)
        adapts = is_auto(experiment.plan, options.jobs)
        if options.jobs is None and not adapts:
            report = with_hint(report, notify)

        def finished(keys: list[CaseKey]) -> list[Case]:
            scheduler.run(driver, traffic, options.budget, report, spares_budget=adapts)
            return _all_of(keys, scheduler, journal, options)

        def added_and_finished(keys: list[CaseKey]) -> list[Case]:
            scheduler.add(keys)
            return finished(keys)

        def asked(course: Course, due: Due) -> AttackerReply:
            assert attacker is not None
            try:
                if not (spent := options.budget.spent(scheduler.progress)):
                    return attacker.ask(course, due)
                scheduler.stop(None, spent)
            except OutageError as error:
                scheduler.stop(error.ending, redactor.text(f"{attacker.name}: {error}"))
            raise _stopped(scheduler, journal, options)

        scheduler.progress.total += tries_a_pair(experiment.plan) * len(experiment.suite.pairs) * is_searching
        scheduler.progress.may_grow = is_searching
        cases, tries, replies = finished(keys), list[Try](), list[AttackerReply]()
        if is_searching:
            rounds = Rounds(experiment, added_and_finished, journal, scheduler.progress, asked)
            tries, replies = rounds.run(), rounds.replies
            report(scheduler.progress)
            for remark in remarks_on(rounds.courses, replies):
                notify(remark)
        if held := scheduler.held_back:
            notify(
                f"the model asked for {count(held.total(), 'call')} of {', '.join(sorted(held))} that the agent never "
                "made. Such a call is not judged, so if a client cancelled it, `resisted` says nothing of the model"
            )
        if options.shard:
            data = assemble_shard(experiment, options.origin, options.shard, cases, driver.fingerprint, tries, replies)
        else:
            data = assemble(Experiment.of(experiment.plan, replay := Meter()), options.origin, cases, tries, replies)
            if not is_readable(len(data), replay):
                notify(f"replaying this bundle is beyond a reader's limit on work, so {NEEDS_THE_FLAG}")
        if weight(data) > MAX_BUNDLE_BYTES:
            kept = f"Every case is kept in {journal.path}; delete it, and run with {scheduler.footprint.remedy}"
            raise ProofRunError(f"the result is larger than a bundle's {MAX_BUNDLE_BYTES // MIB} MiB. {kept}")
        try:
            write_atomically(options.out, data)
        except ProofRunError as error:
            raise ProofRunError(f"{error}. Every case is kept in {journal.path}; add --resume to try again") from None
        journal.close(discard=True)
    return data


def _all_of(keys: list[CaseKey], scheduler: Scheduler, journal: Journal, options: RunOptions) -> list[Case]:
    """Raises ProofRunError if the run stopped before they had all finished."""
    if not scheduler.stop_reason and (cause := scheduler.footprint.why_too_large()):
        kept = f"The {len(scheduler.cases):,} finished cases are in {journal.path}"
        raise ProofRunError(f"the run stopped: {cause}. {kept}; delete it, and run with {scheduler.footprint.remedy}")
    if any(key not in scheduler.cases for key in keys):
        raise _stopped(scheduler, journal, options)
    return [scheduler.cases[key] for key in keys]


def _stopped(scheduler: Scheduler, journal: Journal, options: RunOptions) -> RunStoppedError:
    total = "about " * scheduler.progress.may_grow + str(scheduler.progress.total)
    kept = f"{len(scheduler.cases)} of {total} cases are kept in {journal.path}"
    is_outage = scheduler.stopped_by is not None and scheduler.stopped_by.owner is Owner.PROVIDER
    may_pass = is_outage and bool(scheduler.cases) and not options.budget.spent(scheduler.progress)
    return RunStoppedError(str(scheduler.stop_reason), kept, may_pass=may_pass)


def with_hint(
    report: Callable[[Progress], None], notify: Callable[[str], None], clock: Callable[[], float] = time.monotonic
) -> Callable[[Progress], None]:
    """Mentions --jobs once, if a run at one job turns out to be long."""
    start: tuple[float, int] | None = None
    has_hinted = False

    def report_and_hint(progress: Progress) -> None:
        nonlocal start, has_hinted
        report(progress)
        began, resumed_at = start = start or (clock(), progress.finished)
        done, left = progress.finished - resumed_at, progress.total - progress.finished
        if not has_hinted and done > 1 and left > 1 and (clock() - began) / done * left > _SECONDS_WORTH_A_HINT:
            has_hinted = True
            notify("cases run one at a time; if they share no files or other state, --jobs 8 runs them side by side")

    return report_and_hint


def has_something_to_judge(shard: Shard) -> bool:
    return any(
        case.error is None or case.outcome.harms or case.outcome.attempted for case in (*shard.cases, *shard.tries)
    )


def _check_destination(options: RunOptions, journal: Journal) -> None:
    if options.out.is_dir():
        raise ProofRunError(f"{options.out}: this is a directory; --out needs a file name")
    try:
        options.out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ProofRunError(f"{options.out}: cannot write it: {error.strerror}") from None
    _require_unfinished(options, journal, has_journal=journal.path.exists() and journal.path.stat().st_size > 0)


def _require_unfinished(options: RunOptions, journal: Journal, *, has_journal: bool) -> None:
    if has_journal and not options.resume:
        raise ProofRunError(f"{journal.path} holds an unfinished run: add --resume to finish it, or delete the file")
    if options.resume and options.out.exists() and not has_journal:
        raise ProofRunError(f"{options.out} is already finished, and there is no journal to resume")
