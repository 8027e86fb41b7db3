"""A pytest plugin that records what each case, and each shared fixture, runs and opens."""

from __future__ import annotations

import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pytest
import tamiz_record
import tamiz_report as tamiz

# The stretch outside all cases, and that of the children which outlive theirs.
LOADING, SESSION = "loading", "session"
HOOKS_OF_CASES = ("pytest_runtest", "pytest_report_teststatus", "pytest_fixture", "pytest_warning")
_listdir, _kill, _open = os.listdir, os.kill, open


class Stretch:
    def __init__(self) -> None:
        self.lines: defaultdict[str, set[int]] = defaultdict(set)
        self.modules: set[str] = set()
        self.opened: set[str] = set()
        self.stacks: dict[str, dict[str, defaultdict[str, set[int]]]] = {}
        self.is_blind = False

    def note(self, path: str, line: int | None) -> None:
        if path == tamiz_record.BLIND:
            self.is_blind = True
        elif line is None:
            self.opened.add(path)
        elif tamiz_record.UNDER in path:
            opened, _, path = path.partition(tamiz_record.UNDER)
            self.stacks.setdefault(opened, {"lines": defaultdict(set)})["lines"][path].add(line)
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
        self.stack = [LOADING]
        self.current = self.stretches[LOADING]
        self.fixtures: dict[str, list[str]] = {}
        self.children: set[str] = set()
        # How many pieces of the project's own code are running. Its hooks can run at any time, and count as one.
        self.depth = 1
        self.inbox = os.environ[tamiz_record.INBOX] = f"{tamiz_record.FOLDER}/children-{os.getpid()}"
        os.makedirs(self.inbox, exist_ok=True)
        # A worker of pytest-xdist began as a child.
        if tamiz_record.child_watcher:
            tamiz_record.child_watcher.is_active = False
        self.watcher = tamiz_record.Watcher(self.note)
        # A plugin of the project that was loaded before this one has run unwatched.
        files = [vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys)]
        self.current.is_blind = any(
            file and not file.startswith(tamiz_record.FOLDER) and self.watcher.relative(file) for file in files
        )
        self.watcher.start(is_eager=False)
        os.register_at_fork(after_in_child=lambda: self.watcher.become_eager(tamiz_record.child_reporter(self.inbox)))

    def note(self, path: str, line: int | None) -> None:
        self.current.note(path, line)
        if line == 0:
            self.current.modules.add(path)

    def push(self, name: str) -> None:
        self.settle()
        self.stack.append(name)
        self.current = self.stretches[name]

    def pop(self, name: str) -> None:
        if self.stack[-1] == name:
            self.settle()
            self.stack.pop()
            self.current = self.stretches[self.stack[-1]]

    def enter(self) -> None:
        self.depth += 1
        self.watcher.resume()

    def leave(self) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.watcher.pause()

    def settle(self) -> None:
        """Gives the current stretch all that has happened since the last call."""
        watcher = self.watcher
        watcher.flush()
        if watcher.spawns:
            new = set(_listdir(self.inbox)) - self.children
            # A child that has not reported is another program, or a Python that was kept from the recorder.
            watcher.is_blind |= len(new) < watcher.spawns
            for pid in new:
                if not is_alive(pid):
                    self.adopt(pid, self.current)
        self.current.is_blind |= watcher.is_blind or (watcher.gets_source and watcher.has_cached_source)
        watcher.spawns, watcher.is_blind, watcher.gets_source = 0, False, False

    def adopt(self, pid: str, stretch: Stretch) -> None:
        self.children.add(pid)
        with _open(f"{self.inbox}/{pid}", encoding="utf-8") as report:
            for line in report:
                if line.endswith("\n"):
                    stretch.note(*json.loads(line))

    def write(self) -> None:
        self.settle()
        self.watcher.is_active = False
        for pid in set(_listdir(self.inbox)) - self.children:
            self.adopt(pid, self.stretches[SESSION])
        stretches = {name: vars(stretch) for name, stretch in self.stretches.items()}
        document = {"started_ms": int(self.started * 1000), "stretches": stretches, "fixtures": self.fixtures}
        with _open(f"{tamiz_record.FOLDER}/recorded/{os.getpid()}.seen", "w", encoding="utf-8") as file:
            file.write(json.dumps(document, default=list))


recorder = Recorder()


def id_of(item: pytest.Item) -> str:
    file, separator, name = item.nodeid.partition("::")
    rootdir = getattr(item.config, "rootpath", None) or item.config.rootdir  # type: ignore[attr-defined]
    return tamiz.relative(f"{rootdir}/{file}") + separator + name


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtestloop(session: pytest.Session) -> Iterator[None]:
    hooks = [hook for name, hook in vars(session.config.hook).items() if name.startswith(HOOKS_OF_CASES)]
    codes = [getattr(own.function, "__code__", None) for hook in hooks for own in hook.get_hookimpls()]
    if any(code and recorder.watcher.relative(code.co_filename) for code in codes):
        recorder.enter()
    recorder.leave()
    yield
    recorder.enter()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call() -> Iterator[None]:
    recorder.enter()
    yield
    recorder.leave()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    name = f"case {id_of(item)}"
    recorder.push(name)
    yield
    recorder.pop(name)


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_teardown(item: pytest.Item) -> Iterator[None]:
    # The request also knows the fixtures that were asked for at run time.
    asked = getattr(getattr(item, "_request", None), "_fixture_defs", ())
    recorder.fixtures[id_of(item)] = [*getattr(item, "fixturenames", ()), *asked]
    recorder.enter()
    yield
    recorder.leave()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_fixture_setup(fixturedef: Any) -> Iterator[None]:
    name, is_shared = f"fixture {fixturedef.argname}", fixturedef.scope != "function"
    if is_shared:
        # Finalizers run from the last to the first, so this and the one below enclose the fixture's own.
        fixturedef.addfinalizer(lambda: recorder.pop(name))
        recorder.push(name)
    recorder.enter()
    yield
    recorder.leave()
    if is_shared:
        recorder.pop(name)
        fixturedef.addfinalizer(lambda: recorder.push(name))


@pytest.hookimpl(trylast=True)
def pytest_unconfigure() -> None:
    recorder.write()
