"""Records `manage.py test`. Each test file runs in a fork, taken once Django has set up the databases."""

from __future__ import annotations

import importlib
import itertools
import os
import sys
import unittest
from typing import Any, Callable

import tamiz_cases
import tamiz_isolate
import tamiz_report as tamiz
from tamiz_stretches import COLLECTION, TESTS, Recorder


def close_connections() -> None:
    """A fork opens its own. Django keeps a database that lives in memory open, and the fork gets a copy of it."""
    importlib.import_module("django.db").connections.close_all()


class Isolation:
    def __init__(self, watcher: tamiz_cases.Watcher, is_quiet: bool) -> None:
        self.watcher, self.is_quiet = watcher, is_quiet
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
            return result if self.is_quiet else run_plainly()
        # Django's order is kept, since it puts last the cases that empty the database. So a file may get several forks.
        for _, group in itertools.groupby(tamiz_cases.flatten(suite), tamiz_cases.file_of):
            cases = list(group)
            status = tamiz_isolate.in_child(self.recorder.fork, self.is_quiet)
            if status is None:
                self.run_in_fork(cases, result)
            self.has_failed |= status != 0
        self.recorder.stop()
        return result

    def run_in_fork(self, cases: list[Any], result: Any) -> None:
        status = 1
        try:
            self.recorder.begin(TESTS)
            unittest.TestSuite(cases).run(result)
            close_connections()
            status = 0 if result.wasSuccessful() else 1
            self.recorder.note_cases(map(tamiz_cases.id_of, cases), self.watcher.passed, has_failed=status != 0)
            self.recorder.write()
        finally:
            tamiz_isolate.leave_child(status)


def run_isolated(manage: Callable[[], None], watcher: tamiz_cases.Watcher, is_quiet: bool) -> None:
    isolation = Isolation(watcher, is_quiet)
    watcher.around_load, watcher.around_run = isolation.load, isolation.run
    manage()
    if isolation.has_failed:
        sys.exit(1)


def record(manage: Callable[[], None], watcher: tamiz_cases.Watcher) -> None:
    """For the whole suite, a plain run with databases of its own follows, and gives the verdict."""
    if not tamiz.IS_WHOLE:
        run_isolated(manage, watcher, is_quiet=False)
    elif tamiz_isolate.in_child(os.fork, is_quiet=True) is None:
        try:
            run_isolated(manage, watcher, is_quiet=True)
        finally:
            tamiz_isolate.leave_child(0)
    else:
        manage()
