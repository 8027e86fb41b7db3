"""Divides what a process runs and opens into stretches, and writes them for tamiz."""

from __future__ import annotations

import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import tamiz_record
import tamiz_report as tamiz

# The runner's start, the search for tests, and all that comes after that and is no single case's.
START, COLLECTION, TESTS = "start", "collection", "tests"
_listdir, _kill, _open = os.listdir, os.kill, open


class Stretch:
    def __init__(self) -> None:
        self.lines: defaultdict[str, set[int]] = defaultdict(set)
        self.opened: set[str] = set()
        self.touched: set[str] = set()
        self.written: set[str] = set()
        self.started: list[dict[str, Any]] = []
        self.is_blind = False
        self.reads_docstrings = False
        self.libraries_read_docstrings = False
        self.reads_metadata = False

    def note(self, path: str, line: int | None) -> None:
        if path == tamiz_record.BLIND:
            self.is_blind = True
        elif path == tamiz_record.DOCSTRING:
            self.reads_docstrings = True
        elif path == tamiz_record.EARLY_DOCSTRING:
            self.libraries_read_docstrings = True
        elif path == tamiz_record.METADATA:
            self.reads_metadata = True
        elif line == tamiz_record.TOUCHED:
            self.touched.add(path)
        elif line == tamiz_record.WRITTEN:
            self.written.add(path)
        elif line is None:
            self.opened.add(path)
        else:
            self.lines[path].add(line)


def is_alive(pid: str) -> bool:
    try:
        _kill(int(pid), 0)
    except (OSError, ValueError):
        return False
    return True


class Recorder:
    def __init__(self) -> None:
        self.started = time.time()
        self.stretches: defaultdict[str, Stretch] = defaultdict(Stretch)
        self.stack = [START]
        self.current = self.stretches[START]
        # For each case that ran, the names of the stretches that it used.
        self.cases: dict[str, list[str]] = {}
        self.expected_failures: set[str] = set()
        # These may differ from the results, which can come from another run.
        self.failures: set[str] = set()
        self.skips: set[str] = set()
        self.spared: list[str] = []
        self.children: set[str] = set()
        self.inbox = ""
        self.ignores_forks = False
        # A program has been started that may run code of the project.
        self.needs_tracer = False
        self.open_inbox()
        self.watcher = tamiz_record.Watcher(lambda path, line: self.current.note(path, line))
        # A plugin of the project that was loaded before this one has run unwatched.
        files = [vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys)]
        self.current.is_blind = any(file and self.watcher.relative(file) for file in files)
        self.current.reads_metadata = "pkg_resources" in sys.modules
        self.watcher.start(is_eager=False)
        os.register_at_fork(after_in_child=self.become_child)

    def open_inbox(self) -> None:
        tamiz_record.take_trace()
        self.inbox = os.environ[tamiz_record.INBOX] = f"{tamiz_record.FOLDER}/children-{os.getpid()}"
        os.makedirs(self.inbox, exist_ok=True)

    def become_child(self) -> None:
        if not self.ignores_forks:
            self.watcher.become_eager(tamiz_record.child_reporter(self.inbox))

    def fork(self) -> int:
        """The child goes on with a recording of its own, which starts with all that was seen so far."""
        self.settle()
        self.ignores_forks = True
        pid = os.fork()
        self.ignores_forks, self.watcher.spawns = False, 0
        if pid == 0:
            self.open_inbox()
        return pid

    def stop(self) -> None:
        """Nothing more is watched, and nothing is written."""
        self.watcher.pause()
        self.watcher.profiler, self.watcher.is_active = None, False
        self.ignores_forks = True
        del os.environ[tamiz_record.INBOX]

    def begin(self, name: str) -> None:
        self.settle()
        self.stack, self.current = [name], self.stretches[name]
        self.watcher.are_tests_running = name == TESTS

    def push(self, name: str) -> None:
        self.settle()
        self.stack.append(name)
        self.current = self.stretches[name]

    def pop(self, name: str) -> None:
        if self.stack[-1] == name:
            self.settle()
            self.stack.pop()
            self.current = self.stretches[self.stack[-1]]

    def settle(self) -> None:
        """Gives the current stretch all that has happened since the last call."""
        watcher = self.watcher
        watcher.flush()
        trace, has_unreported = tamiz_record.take_trace(), False
        if watcher.spawns:
            new = set(_listdir(self.inbox)) - self.children
            # A child that has not reported is another program, or a Python that was kept from the recorder.
            has_unreported = len(new) < watcher.spawns
            for pid in new:
                if not is_alive(pid):
                    self.adopt(pid, self.current)
                else:
                    watcher.is_blind |= self.is_shared()
        if trace:
            self.needs_tracer |= watcher.spawns > 0
            self.adopt_trace(trace)
        self.current.is_blind |= watcher.is_blind or (has_unreported and not trace)
        watcher.spawns, watcher.is_blind = 0, False

    def is_shared(self) -> bool:
        """Whether a program that runs on from here will serve all files, and cannot tell which asked for what."""
        return self.stack == [START] or self.stack == [COLLECTION]

    def adopt_trace(self, trace: dict[str, Any]) -> None:
        # This adds the files that C code opens. What becomes of Python's own files is seen better from within.
        for uses in [trace["own"], *([] if self.needs_tracer else trace["started"])]:
            read = (path for path, access in uses["paths"].items() if access in ("read", "updated"))
            self.current.opened.update(path for path in read if not path.endswith(".py"))
        if self.needs_tracer:
            examined = {path: access for path, access in trace["own"]["paths"].items() if access == "examined"}
            # A test may only ask whether a script can be executed, while its programs run another.
            own = {"paths": {path: access for path, access in examined.items() if not path.endswith(".py")}}
            self.current.started += trace["started"] + ([own] if own["paths"] and not self.is_shared() else [])
            # A Python that was kept from the recorder may have loaded an installed copy of the project.
            programs = (program for uses in trace["started"] for program in uses["programs"])
            self.current.is_blind |= any(program.rpartition("/")[2].startswith("python") for program in programs)
            self.current.is_blind |= trace["is_running"] and self.is_shared()

    def adopt(self, pid: str, stretch: Stretch) -> None:
        self.children.add(pid)
        with _open(f"{self.inbox}/{pid}", encoding="utf-8") as report:
            for line in report:
                if line.endswith("\n"):
                    stretch.note(*json.loads(line))

    def note_cases(self, cases: Iterable[str], passed: set[str], has_failed: bool) -> None:
        """For a runner that tells only which cases passed, and whether anything failed."""
        self.cases.update({case: [] for case in cases})
        self.skips.update(set(self.cases) - passed)
        self.failures.update(self.cases if has_failed else ())

    def write(self) -> None:
        self.settle()
        was_active, self.watcher.is_active = self.watcher.is_active, False
        for pid in set(_listdir(self.inbox)) - self.children:
            self.adopt(pid, self.stretches[TESTS])
        document = {
            "started_ms": int(self.started * 1000),
            "stretches": {name: vars(stretch) for name, stretch in self.stretches.items()},
            "cases": self.cases,
            "expected_failures": self.expected_failures,
            "failures": self.failures,
            "skips": self.skips,
            "spared": self.spared,
            "is_by_case": tamiz.BY_CASE,
        }
        if self.cases and was_active:
            with _open(f"{tamiz_record.FOLDER}/recorded/{os.getpid()}.seen", "w", encoding="utf-8") as file:
                file.write(json.dumps(document, default=list))
