"""Records `manage.py test`. Each test file runs in a fork, taken once Django has set up the databases."""

from __future__ import annotations

import importlib
import itertools
import json
import os
import sys
import tempfile
import unittest
from typing import IO, Any, Callable

import tamiz_cases
import tamiz_isolate
import tamiz_report as tamiz
from tamiz_stretches import COLLECTION, TESTS, Recorder

OUTCOME_LISTS = ("failures", "errors", "skipped", "expectedFailures", "unexpectedSuccesses")


def close_connections() -> None:
    """A fork opens its own. Django keeps a database that lives in memory open, and the fork gets a copy of it."""
    importlib.import_module("django.db").connections.close_all()


def write_tally(file: IO[str], result: Any) -> None:
    lists = {name: getattr(result, name) for name in OUTCOME_LISTS}
    json.dump({"count": result.testsRun, "should_stop": result.shouldStop, "lists": lists}, file, default=str)
    file.flush()


def read_tally(file: IO[str], result: Any) -> None:
    """The project's runner prints and judges its result, so that must hold what the forks found."""
    file.seek(0)
    text = file.read()
    # A fork that crashed has left nothing.
    if not text:
        return
    tally = json.loads(text)
    result.testsRun, result.shouldStop = tally["count"], tally["should_stop"]
    stand_in = vars(unittest.suite)["_ErrorHolder"]
    for name, entries in tally["lists"].items():
        rebuilt = (stand_in(it) if isinstance(it, str) else (stand_in(it[0]), *it[1:]) for it in entries)
        getattr(result, name).extend(rebuilt)


class Isolation:
    def __init__(self, watcher: tamiz_cases.Watcher, only_records: bool) -> None:
        self.watcher, self.only_records = watcher, only_records
        self.recorder = Recorder()
        self.has_failed = False

    def load(self, find: Callable[[], Any]) -> Any:
        if self.recorder.stack[-1] == COLLECTION:
            return find()
        self.recorder.push(COLLECTION)
        try:
            return find()
        finally:
            self.recorder.pop(COLLECTION)

    def run(self, suite: Any, result: Any, run_plainly: Callable[[], object]) -> object:
        close_connections()
        # Another kind of suite, such as the parallel one, has its own way to run its cases.
        if type(suite) is not unittest.TestSuite or not tamiz_isolate.can_fork():
            self.recorder.stop()
            return result if self.only_records else run_plainly()
        # Django's order is kept, since it puts last the cases that empty the database. So a file may get several forks.
        for _, group in itertools.groupby(tamiz_cases.flatten(suite), tamiz_cases.file_of):
            cases = list(group)
            with tempfile.TemporaryFile("w+", encoding="utf-8") as tally:
                status = tamiz_isolate.in_child(self.recorder.fork, self.only_records)
                if status is None:
                    self.run_in_fork(cases, result, tally)
                self.has_failed |= status != 0
                read_tally(tally, result)
            if result.shouldStop:
                break
        self.recorder.stop()
        return result

    def run_in_fork(self, cases: list[Any], result: Any, tally: IO[str]) -> None:
        status = 1
        try:
            for name in OUTCOME_LISTS:
                getattr(result, name).clear()
            self.recorder.begin(TESTS)
            unittest.TestSuite(cases).run(result)
            close_connections()
            status = 0 if result.wasSuccessful() else 1
            self.recorder.note_cases(map(tamiz_cases.id_of, cases), self.watcher.passed, has_failed=status != 0)
            self.recorder.write()
            write_tally(tally, result)
        finally:
            tamiz_isolate.leave_child(status)


def run_isolated(manage: Callable[[], None], watcher: tamiz_cases.Watcher, only_records: bool) -> None:
    isolation = Isolation(watcher, only_records)
    watcher.around_load, watcher.around_run = isolation.load, isolation.run
    manage()
    if isolation.has_failed:
        sys.exit(1)


def record(manage: Callable[[], None], watcher: tamiz_cases.Watcher) -> None:
    """For the whole suite, a plain run with databases of its own follows, and gives the verdict."""
    if not tamiz.IS_WHOLE:
        run_isolated(manage, watcher, only_records=False)
    elif tamiz_isolate.in_child(os.fork, only_records=True) is None:
        try:
            run_isolated(manage, watcher, only_records=True)
        finally:
            tamiz_isolate.leave_child(0)
    else:
        manage()
