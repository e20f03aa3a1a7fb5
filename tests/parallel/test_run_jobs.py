import gc
import multiprocessing
import os
import time
from itertools import count, islice

import pytest

from maskteach.errors import LessonError, RunError
from maskteach.parallel.jobs import run_jobs


def _after_the_next(job):
    number, folder = job
    while number == 0 and not (folder / "2").exists():
        time.sleep(0.01)
    (folder / str(number)).touch()
    return number


def _with_children(number):
    return sum(run_jobs(abs, [-number, -1], workers=2))


def _failing(kind):
    if kind == "exit":
        os._exit(7)
    raise LessonError("a bad lesson") if kind == "input" else KeyError("a bug")


def test_without_workers_jobs_run_here():
    assert list(run_jobs(lambda _: os.getpid(), "ab")) == [os.getpid()] * 2


def test_results_keep_the_order_of_the_jobs(tmp_path):
    assert list(run_jobs(_after_the_next, [(n, tmp_path) for n in range(4)], workers=2)) == [0, 1, 2, 3]


def test_workers_may_have_children():
    assert list(run_jobs(_with_children, [3, 4], workers=2)) == [4, 5]


def test_closing_ends_the_workers():
    before = set(multiprocessing.active_children())
    results = run_jobs(abs, count(), workers=2)
    assert list(islice(results, 3)) == [0, 1, 2]
    results.close()
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize(
    ("kind", "error", "message"),
    [
        ("input", LessonError, "^a bad lesson$"),
        ("bug", RunError, "KeyError: 'a bug'"),
        ("exit", RunError, "code 7"),
    ],
)
def test_a_failure_reaches_the_caller(kind, error, message):
    with pytest.raises(error, match=message):
        list(run_jobs(_failing, [kind], workers=1))


FREED = []


class Garbage:
    def __del__(self):
        FREED.append(1)


def collected(_):
    gc.collect()
    return len(FREED)


def test_a_worker_frees_none_of_its_parents_garbage():
    gc.disable()
    try:
        cycle = Garbage()
        cycle.own = cycle
        del cycle
        assert (list(run_jobs(collected, [0], workers=1)), collected(0)) == ([0], 1)
    finally:
        gc.enable()
