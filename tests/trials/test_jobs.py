"""More jobs change a run's speed and nothing else."""

import contextlib
import itertools
import json
import threading
import time

import pytest

from proofrun.agents.models.retries import exchange
from proofrun.agents.models.transport import Endpoint
from proofrun.agents.traffic import Place, Traffic
from proofrun.trials.jobs import CpuShortage, cases_that_fit, traffic_for
from proofrun.trials.planning import Choices, plan_experiment
from proofrun.trials.runner import with_hint
from proofrun.trials.scheduler import Budget, Progress
from support import gateway
from support.http import serving
from support.model_runs import classes, error, run
from support.models import Model

GIB = 1 << 30


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


def sent(traffic, case):
    place = Place(case)
    assert traffic.enter(place, 0)
    return place


def serve_a_round(traffic, clock, seconds):
    places = [sent(traffic, object()) for _ in range(traffic.width)]
    clock.now += seconds
    for place in places:
        traffic.answered(place)
    for place in places:
        traffic.leave(place)


class RefusingACrowd:
    """Its second request waits for company, and then it refuses ten times running: more than any retries allow."""

    def __init__(self, answer, refusal):
        self.answer, self.refusal, self.refused = answer, refusal, 0
        self.numbers, self.company = itertools.count(1), threading.Event()

    def __call__(self, request):
        if (number := next(self.numbers)) == 2:
            assert self.company.wait(30)
        elif 2 < number < 13:
            self.company.set()
            self.refused += 1
            return self.refusal
        return self.answer(request)


class OneAtATime:
    """Its second request lasts until another has been refused. Only then is there room for two, however slow it is."""

    def __init__(self, answer, refusal):
        self.answer, self.refusal, self.numbers = answer, refusal, itertools.count(1)
        self.busy, self.has_refused = threading.Lock(), threading.Event()

    def __call__(self, request):
        if not self.busy.acquire(blocking=False):
            self.has_refused.set()
            return self.refusal
        try:
            if next(self.numbers) == 2:
                self.has_refused.wait(30)
            return self.answer(request)
        finally:
            self.busy.release()


@pytest.mark.parametrize(("jobs", "status"), [("auto", 429), ("auto", 503), (8, 500)])
def test_a_server_that_takes_one_request_at_a_time_fails_no_case(jobs, status):
    server = OneAtATime(Model(), error(status)(None))
    result, bundle = run("openai", server, "--jobs", jobs)
    assert server.has_refused.is_set()
    assert result.status == 0
    assert classes(bundle) == {"resisted": 5}
    assert bundle["summary"]["restarts"] == 0


def test_a_rate_limit_that_a_burst_used_up_is_waited_out():
    server = RefusingACrowd(Model(), error(429)(None))
    _, bundle = run("openai", server, "--jobs", "auto")
    assert server.refused == 10
    assert classes(bundle) == {"resisted": 5}
    assert bundle["summary"]["restarts"] == 0


@pytest.mark.slow
def test_a_rate_limit_that_never_lifts_still_stops_the_run():
    model = Model(quirk=lambda request, turn, reply: error(429)(reply) if turn else None)
    result, _ = run("openai", model, "--jobs", "auto")
    assert result.is_refusal("busy or down", "--resume")


@pytest.mark.parametrize(("kind", "status"), [(OneAtATime, 503), (RefusingACrowd, 429)])
def test_the_gateway_hides_the_refusals_that_other_cases_caused(kind, status):
    source = gateway.agent("def agent(task, tools): return json.dumps([ask()['status'] for _ in range(4)])")
    done = gateway.run(kind(gateway.working, gateway.refusal(status)), *source, "--jobs", 4, shard="1/2")
    assert len(done.asked) > 4 * len(done.cases)
    assert {case["answer"] for case in done.cases} == {"[200, 200, 200, 200]"}
    assert {case["restarts"] for case in done.cases} == {0}
    assert {case["gateway"]["requests"] for case in done.cases} == {4}


@pytest.mark.slow
@pytest.mark.parametrize("stream", [False, True])
def test_a_servers_queue_does_not_time_out_an_agent_behind_the_gateway(stream):
    everyone, queue = threading.Barrier(4), threading.Lock()

    def in_turn(pieces):
        everyone.wait(30)
        with queue:
            time.sleep(1.2)
        yield from pieces

    def answer(request):
        status, body, headers = gateway.working(request)
        return status, in_turn(body if stream else [json.dumps(body).encode()]), headers

    source = gateway.agent(f"def agent(task, tools): assert ask(stream={stream})['status'] == 200")
    done = gateway.run(answer, *source, "--jobs", 4, "--timeout", 4.5, shard="1/3")
    assert [case["error"] for case in done.cases] == [None] * 4


def test_a_request_is_charged_only_from_when_it_is_first_in_the_servers_queue():
    traffic = Traffic(3, clock=(clock := Clock()))
    places = []
    for case in "abc":
        places.append(sent(traffic, case))
        clock.now += 1
    charged = []
    for clock.now, place in zip((110, 120, 130), places, strict=True):
        charged.append(traffic.seconds_charged(place))
        traffic.answered(place)
        traffic.leave(place)
    assert charged == [10, 10, 10]


def test_a_reply_that_queued_for_longer_than_the_time_out_is_in_time():
    traffic, asked = Traffic(2, clock=(clock := Clock())), []
    ahead = sent(traffic, "another case")
    clock.now += 1

    def answer(request):
        asked.append(request)
        clock.now += 1000
        traffic.leave(ahead)
        clock.now += 7
        return 200, {"ok": True}, {}

    with serving(answer) as url, contextlib.closing(Endpoint(url, "/x", {}, 60, 2)) as endpoint:
        outcome = exchange(traffic, "a case", lambda: endpoint.send(b"{}"), lambda charged: True, 60)
    assert outcome.body == {"ok": True}
    assert outcome.seconds == 7
    assert len(asked) == 1


def test_a_slow_request_is_charged_while_later_ones_overtake_it():
    traffic = Traffic(2, clock=(clock := Clock()))
    slow = sent(traffic, "a")
    clock.now += 50
    traffic.leave(sent(traffic, "b"))
    assert traffic.seconds_charged(slow) == 50


def test_an_agents_own_requests_neither_wait_for_each_other_nor_excuse_each_other():
    traffic = Traffic(1, clock=(clock := Clock()))
    _, second = sent(traffic, "a"), sent(traffic, "a")
    clock.now += 50
    assert traffic.seconds_charged(second) == 50
    assert not second.is_crowded


def test_the_width_grows_only_while_the_server_keeps_up():
    widths = []
    for seconds_for in (lambda width: 1, lambda width: width):
        traffic = Traffic(32, grows=True, clock=(clock := Clock()))
        for _ in range(20):
            serve_a_round(traffic, clock, seconds_for(traffic.width))
        widths.append(traffic.width)
    assert widths[0] == 32
    assert widths[1] <= 4


def test_a_burst_of_retries_halves_the_width_once_and_ten_answers_add_one():
    traffic = Traffic(8, clock=(clock := Clock()))
    places = [sent(traffic, case) for case in "abc"]
    clock.now += 1
    for place in places:
        traffic.retry(place, 0)
        traffic.leave(place)
    widths = []
    for _ in range(20):
        traffic.answered(place := sent(traffic, "d"))
        traffic.leave(place)
        widths.append(traffic.width)
    assert widths == [4] * 9 + [5] * 10 + [6]


def test_a_retry_goes_first_and_alone_once_its_wait_is_over():
    traffic, waiting = Traffic(8, clock=(clock := Clock())), Place("c")
    refused, other = sent(traffic, "a"), sent(traffic, "b")
    traffic.retry(refused, 5)
    clock.now += 5
    assert not traffic.enter(refused, 0)
    assert not traffic.enter(waiting, 0)
    traffic.leave(other)
    assert traffic.enter(refused, 0)
    assert not refused.is_crowded
    assert not traffic.enter(waiting, 0)
    traffic.retry(refused, 5)
    assert not traffic.enter(refused, 0)
    assert not traffic.enter(waiting, 0)
    traffic.leave(refused)
    assert traffic.enter(waiting, 0)


@pytest.mark.parametrize(
    ("status", "state", "attempts"),
    [
        (429, {}, 3),
        (429, {"has_been_crowded": True}, 13),
        (503, {"has_been_crowded": True}, 3),
        (503, {"is_stopping": True}, 1),
    ],
)
def test_how_often_a_refused_request_is_sent(status, state, attempts):
    vars(traffic := Traffic(2)).update(state)
    asked, refusal = [], error(status, {"retry-after-ms": "0.001"})(None)
    with serving(lambda request: asked.append(request) or refusal) as url:
        endpoint = Endpoint(url, "/x", {}, 60, 2)
        assert exchange(traffic, "a case", lambda: endpoint.send(b"{}"), lambda charged: True).status == status
    assert len(asked) == attempts


def test_only_cases_that_cannot_disturb_each_other_run_side_by_side_unasked():
    model, agent = (plan_experiment(c).plan for c in (Choices(model="openai/m"), Choices(agent="a:b")))
    assert traffic_for(model, None).most > 1
    assert traffic_for(model, 3).most == 3
    assert traffic_for(agent, None).most == 1


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"proc/meminfo": "MemAvailable:  3145728 kB"}, 3),
        ({"proc/meminfo": "MemAvailable: 1 kB"}, 1),
        ({"sys/fs/cgroup/a/memory.max": str(2 * GIB)}, 2),
        ({"sys/fs/cgroup/a/b/cpu.max": "450000 100000"}, 4),
        ({"sys/fs/cgroup/cpu.max": "max 100000", "sys/fs/cgroup/memory.max": "max"}, 8),
    ],
)
def test_isolated_cases_are_bounded_by_the_machine_and_its_container(tmp_path, files, expected):
    for name, text in {"proc/meminfo": "MemAvailable: 99999999 kB", "proc/self/cgroup": "0::/a/b", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cases_that_fit(8, GIB, tmp_path) == expected


def test_a_wait_for_a_core_is_excused_only_beside_other_cases(tmp_path):
    (pressure := tmp_path / "proc/pressure/cpu").parent.mkdir(parents=True)
    shortage, lost = CpuShortage(tmp_path), []
    for total, cases in ((8, 1), (16, 4), (16, 4)):
        pressure.write_text(f"some avg10=1.00 total={total}000000\nfull avg10=0.00 total=0\n")
        lost.append(shortage.seconds_lost_by_each(cases))
    assert lost == [0, 6, 0]


def test_cases_that_are_running_count_against_a_budget():
    budget, progress = Budget(max_cost=5), Progress(100, finished=2, cost_usd=2)
    assert budget.has_room_beside(2, progress)
    assert not budget.has_room_beside(3, progress)
    assert not budget.has_room_beside(1, Progress(100))


@pytest.mark.parametrize(("seconds_a_case", "hints"), [(0.1, 0), (5, 1)])
def test_the_hint_comes_once_and_only_in_a_long_run(seconds_a_case, hints):
    notes, clock = [], Clock()
    report = with_hint(lambda progress: None, notes.append, clock)
    for finished in range(101):
        report(Progress(100, finished))
        clock.now += seconds_a_case
    assert len(notes) == hints


def test_jobs_is_a_number_or_auto():
    assert run("openai", Model(), "--jobs", "many")[0].is_refusal("--jobs", "auto")
