import queue
import threading

from proofrun.agents.models.retries import Senders


def test_a_request_that_hangs_holds_up_no_other_and_no_thread_outlives_the_close():
    senders, threads, answered = Senders(), queue.SimpleQueue(), threading.Event()
    for _ in range(3):
        senders.start(lambda: (threads.put(threading.current_thread()), answered.wait()))
    started = {threads.get(timeout=60) for _ in range(3)}
    senders.close()
    answered.set()
    for thread in started:
        thread.join(60)
    assert [thread.is_alive() for thread in started] == [False] * 3
