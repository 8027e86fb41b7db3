"""Runs the files that tamiz selected with unittest, and reports each case."""

from __future__ import annotations

import importlib
import os
import sys
import time
import traceback
import unittest
from collections.abc import Iterator

import tamiz_report as tamiz


def load(file: str) -> unittest.TestSuite:
    folder, name = os.path.split(os.path.join(tamiz.ROOT, os.path.splitext(file)[0]))
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    if folder not in sys.path:
        sys.path.insert(0, folder)
    # Files in different folders may share a name.
    known = getattr(sys.modules.get(name), "__file__", None)
    if known and tamiz.relative(known) != file:
        del sys.modules[name]
        sys.path.insert(0, folder)
    return unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(name))


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from flatten(test)
        else:
            yield test


def id_of(file: str, test: unittest.TestCase) -> str:
    return "::".join([file, *test.id().split(".")[-2:]])


class Result(unittest.TestResult):
    def __init__(self, file: str) -> None:
        super().__init__()
        self.file = file
        self.buffer = True
        self.started = 0.0
        self.ran: set[str] = set()

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.started = time.perf_counter()

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        surprises = [(case, "It passed unexpectedly.") for case in self.unexpectedSuccesses]
        # A subtest points at its case.
        texts = [
            text for case, text in self.errors + self.failures + surprises if getattr(case, "test_case", case) is test
        ]
        is_skipped = any(case is test for case, _ in self.skipped + self.expectedFailures)
        outcome = "failed" if texts else "skipped" if is_skipped else "passed"
        name = id_of(self.file, test)
        self.ran.add(name)
        tamiz.emit(id=name, outcome=outcome, seconds=time.perf_counter() - self.started, text="\n".join(texts))


def run(file: str) -> bool:
    try:
        tests = [test for test in flatten(load(file)) if not tamiz.CASES or id_of(file, test) in tamiz.CASES]
    except unittest.SkipTest:
        tests = []
    except Exception:  # noqa: BLE001 - whatever an import raises is this file's failure
        tamiz.emit(id=file, outcome="failed", text=traceback.format_exc())
        return False
    names = [id_of(file, test) for test in tests]
    for name in names:
        tamiz.emit(id=name)
    result = Result(file)
    unittest.TestSuite(tests).run(result)
    # Errors in the set-up of a class or a module belong to no case.
    stray = [text for case, text in result.errors if not isinstance(case, unittest.TestCase)]
    if stray or not names:
        tamiz.emit(id=file, outcome="failed" if stray else "skipped", text="\n".join(stray))
    for name in set(names) - result.ran:
        tamiz.emit(id=name, outcome="skipped")
    return result.wasSuccessful()


if __name__ == "__main__":
    passed = [run(file) for file in tamiz.RUN]
    sys.exit(0 if all(passed) else 1)
