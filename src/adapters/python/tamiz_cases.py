"""Makes unittest, whichever runner drives it, leave out the files that tamiz did not select and report each case."""

from __future__ import annotations

import atexit
import os
import sys
import time
import unittest
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import tamiz_report as tamiz

# The attribute of a case that names the file through which it was loaded.
FILE = "_tamiz_file"
OUTCOMES = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addError": "failed",
    "addFailure": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
}
# Bound now, because tests patch the clock.
_clock = time.perf_counter


def flatten(tests: Any) -> Iterator[Any]:
    if isinstance(tests, unittest.BaseTestSuite):
        for test in tests:
            yield from flatten(test)
    elif tests is not None:
        yield tests


def assign(tests: Any, file: str) -> None:
    for case in flatten(tests):
        vars(case).setdefault(FILE, file)


def file_of(case: Any) -> str:
    return str(vars(case).get(FILE) or tamiz.file_of(sys.modules.get(type(case).__module__)))


def stands_for_file(case: Any) -> bool:
    """Whether the loader made the case, to tell of a module that failed or was skipped."""
    return type(case).__module__ == "unittest.loader"


def id_of(case: Any) -> str:
    return file_of(case) if stands_for_file(case) else "::".join([file_of(case), *case.id().split(".")[-2:]])


class Reporter:
    """Listens to the runner's own result object, which goes on deciding the verdict."""

    def __init__(self, cases: Iterable[Any], result: Any, passed: set[str]) -> None:
        self.passed = passed
        self.names = [(case.id(), id_of(case)) for case in cases]
        self.result = result
        self.started = _clock()
        tamiz.emit(collected=[name for _, name in self.names])
        for method in ["startTest", *OUTCOMES]:
            if hasattr(result, method):
                setattr(result, method, self.listener(method, getattr(result, method)))

    def listener(self, method: str, original: Callable[..., object]) -> Callable[..., object]:
        def listen(test: Any, *details: Any, **named: Any) -> object:
            returned = original(test, *details, **named)
            self.note(method, test, [*details, *named.values()])
            return returned

        return listen

    def note(self, method: str, test: Any, details: list[Any]) -> None:
        if method == "startTest":
            self.started = _clock()
            return
        if method == "addSubTest" and details[-1] is None:
            return
        outcome, text = OUTCOMES[method], ""
        if method == "addUnexpectedSuccess":
            text = "It passed unexpectedly."
        elif outcome == "failed":
            text = tamiz.shortened(self.result._exc_info_to_string(details[-1], test))
        now = _clock()
        for name in self.concerned(test, outcome):
            if outcome == "passed":
                self.passed.add(name)
            tamiz.emit(id=name, outcome=outcome, seconds=now - self.started, text=text)
        self.started = now

    def concerned(self, test: Any, outcome: str) -> set[str]:
        if isinstance(test, unittest.TestCase):
            return {id_of(test.test_case if type(test).__name__ == "_SubTest" else test)}  # type: ignore[attr-defined]
        # What happens to a class or a module is named like `setUpClass (module.Class)`.
        owner = test.id().partition("(")[2].rstrip(")")
        names = {name for dotted, name in self.names if dotted.startswith(f"{owner}.")}
        return names if outcome == "skipped" else {name.partition("::")[0] for name in names} or {test.id()}


class Watcher:
    def __init__(self) -> None:
        self.is_running = False
        self.has_run = False
        # The ids of the cases that passed in this process.
        self.passed: set[str] = set()
        # A recorder replaces these. Each is given the work to do as its last argument.
        self.around_load: Callable[[Callable[[], Any]], Any] = lambda load: load()
        self.around_run: Callable[[Any, Any, Callable[[], object]], object] = lambda _suite, _result, run: run()

    def reporting(self, original: Callable[..., object]) -> Callable[..., object]:
        def run(suite: Any, result: Any, *rest: Any, **named: Any) -> object:
            # An inner suite is part of this one, or else a test's own business.
            if self.is_running:
                return original(suite, result, *rest, **named)
            Reporter(flatten(suite), result, self.passed)
            self.is_running = True
            try:
                returned = self.around_run(suite, result, lambda: original(suite, result, *rest, **named))
            finally:
                self.is_running = False
            self.has_run = True
            return returned

        return run

    def selecting(self, original: Callable[..., Any]) -> Callable[..., object]:
        def find(loader: Any, path: str, *rest: Any, **named: Any) -> object:
            if self.is_running:
                return original(loader, path, *rest, **named)
            name = tamiz.relative(path)
            if name in tamiz.SKIP or name in tamiz.SKIP_FOLDERS:
                return None, False
            found = self.around_load(lambda: original(loader, path, *rest, **named))
            assign(found[0], tamiz.relative(f"{path}/__init__.py") if os.path.isdir(path) else name)
            return found

        return find


def watch() -> Watcher:
    watcher = Watcher()
    patches = [
        (unittest.BaseTestSuite, "__call__", watcher.reporting),
        (unittest.TestSuite, "run", watcher.reporting),
        (unittest.TestLoader, "_find_test_path", watcher.selecting),
    ]
    for owner, method, wrap in patches:
        setattr(owner, method, wrap(getattr(owner, method)))
    if tamiz.MEASURES_COVERAGE:
        import tamiz_pytest_coverage

        atexit.register(tamiz_pytest_coverage.pytest_unconfigure)
    return watcher
