"""A pytest plugin that records what each test file runs and opens, in a process that runs no other."""

from __future__ import annotations

import gc
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import pytest
import tamiz_isolate
import tamiz_report as tamiz
from tamiz_stretches import COLLECTION, TESTS, Recorder

HOOKS_OF_CASES = ("pytest_runtest", "pytest_report_teststatus", "pytest_fixture", "pytest_warning")
# When a session ends, these plugins take down nothing that a later test needs.
HARMLESS_ENDINGS = (
    "_hypothesis",
    "_pytest.",
    "anyio.",
    "pytest_asyncio.",
    "pytest_benchmark.",
    "pytest_cov.",
    "pytest_django.",
    "pytest_metadata.",
    "pytest_mock.",
    "pytest_timeout",
    "syrupy",
    "tamiz_",
    "xdist.",
)

_only = os.environ.pop(tamiz_isolate.ONLY, None)
if _only is not None and tamiz.IS_WHOLE:
    tamiz.fall_silent()
_environment = dict(os.environ)
recorder = Recorder()


def id_of(config: pytest.Config, nodeid: str) -> str:
    rootdir = getattr(config, "rootpath", None) or config.rootdir  # type: ignore[attr-defined]
    return tamiz.case_id(rootdir, nodeid)


def coverage_plugin(config: pytest.Config) -> Any:
    """None unless pytest-cov is measuring."""
    plugin = config.pluginmanager.getplugin("_cov")
    return plugin if plugin is not None and plugin.cov_controller is not None else None


def set_coverage_aside(config: pytest.Config) -> None:
    """The last process reports and judges what all have measured."""
    plugin = coverage_plugin(config)
    if plugin is not None:
        plugin.options.cov_fail_under = 0
        plugin.options.cov_report = plugin.cov_controller.cov_report = {}


def unknown_endings(config: pytest.Config) -> list[Any]:
    """The hooks that may take down, when the session ends, what the tests of a later fork need."""
    hooks = [*config.hook.pytest_sessionfinish.get_hookimpls(), *config.hook.pytest_unconfigure.get_hookimpls()]
    return [hook for hook in hooks if not str(hook.function.__module__).startswith(HARMLESS_ENDINGS)]


def is_own(hook: Any) -> bool:
    code = getattr(hook.function, "__code__", None)
    return bool(code and recorder.watcher.relative(code.co_filename))


class Isolation:
    """Each file but the last runs in a fork, which finishes the session as if the other files were deselected.

    Where a fork is not safe, each runs in a new process. If the whole suite runs, those runs only record, and a plain
    one after them gives the verdict: it alone shows what one file does to another.
    """

    def __init__(self) -> None:
        self.is_child = False
        self.worst_status = 0
        self.groups_for_new_processes: list[list[str]] = []

    def choose(self, session: pytest.Session, groups: list[list[str]]) -> list[str]:
        """Returns the files that this process is to run."""
        config = session.config
        # The project's own ending may judge what its tests did, so it must follow each of them.
        if not tamiz_isolate.can_fork() or any(map(is_own, unknown_endings(config))):
            self.groups_for_new_processes = groups
            set_coverage_aside(config)
            return []
        # pytest collects garbage when it ends, which would make each fork copy and search all that was collected.
        gc.collect()
        gc.freeze()
        for group in groups if tamiz.IS_WHOLE else groups[:-1]:
            status = tamiz_isolate.in_child(recorder.fork, only_records=tamiz.IS_WHOLE)
            if status is None:
                self.is_child, self.worst_status = True, 0
                set_coverage_aside(config)
                return group
            self.worst_status = 0 if tamiz.IS_WHOLE else max(self.worst_status, status)
            if self.worst_status and config.option.maxfail:
                return []
        if tamiz.IS_WHOLE:
            recorder.stop()
            return [file for group in groups for file in group]
        return groups[-1]

    def leave_endings_to_parent(self, config: pytest.Config) -> None:
        for hook in unknown_endings(config) if self.is_child else ():
            if config.pluginmanager.is_registered(hook.plugin):
                config.pluginmanager.unregister(hook.plugin)

    def finish(self, config: pytest.Config, status: int) -> int:
        if self.is_child:
            tamiz_isolate.leave_child(status)
        if self.groups_for_new_processes:
            plan = {
                "groups": self.groups_for_new_processes,
                "has_coverage": coverage_plugin(config) is not None,
                "stops_early": bool(config.option.maxfail),
            }
            with open(f"{os.path.dirname(__file__)}/groups.json", "w", encoding="utf-8") as file:
                json.dump(plan, file)
            sys.stdout.flush()
            os.chdir(config.invocation_params.dir)
            arguments = [sys.executable, tamiz_isolate.__file__, file.name, *config.invocation_params.args]
            os.execve(sys.executable, arguments, _environment)
        return self.worst_status or status


isolation = Isolation()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Iterator[None]:
    outcome: Any = yield
    recorder.write()
    if outcome.excinfo is None:
        outcome.force_result(isolation.finish(config, int(outcome.get_result())))
    elif isolation.is_child:
        tamiz_isolate.leave_child(pytest.ExitCode.INTERNAL_ERROR)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection() -> Iterator[None]:
    recorder.begin(COLLECTION)
    if _only is not None:
        tamiz.SKIP.update(set(tamiz.RUN).difference(json.loads(_only)))
    yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> Iterator[None]:
    recorder.spared = [name for name in (id_of(session.config, item.nodeid) for item in items) if name in tamiz.SPARED]
    yield
    ids = [id_of(session.config, item.nodeid) for item in items]
    files = [name.partition("::")[0] for name in ids]
    groups = tamiz_isolate.groups_of(files)
    own = files if _only is None else json.loads(_only)
    if _only is None and len(groups) > 1:
        # After an error in the collection, pytest runs nothing unless it is told to.
        if session.testsfailed and not session.config.option.continue_on_collection_errors:
            return
        tamiz.emit(collected=ids)
        own = isolation.choose(session, groups)
    kept = set(own)
    items[:] = [item for item, file in zip(items, files) if file in kept]
    recorder.begin(TESTS)


class Profiling:
    """The profiler rests while only pytest's own code runs."""

    def __init__(self) -> None:
        # How many pieces of the project's own code are running. Its hooks can run at any time, and count as one.
        self.depth = 1

    def enter(self) -> None:
        self.depth += 1
        recorder.watcher.resume()

    def leave(self) -> None:
        self.depth -= 1
        if self.depth == 0:
            recorder.watcher.pause()


profiling = Profiling()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtestloop(session: pytest.Session) -> Iterator[None]:
    hooks = [hook for name, hook in vars(session.config.hook).items() if name.startswith(HOOKS_OF_CASES)]
    if any(is_own(implementation) for hook in hooks for implementation in hook.get_hookimpls()):
        profiling.enter()
    profiling.leave()
    yield
    profiling.enter()
    isolation.leave_endings_to_parent(session.config)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_setup() -> Iterator[None]:
    profiling.enter()
    yield
    profiling.leave()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call() -> Iterator[None]:
    profiling.enter()
    yield
    profiling.leave()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Iterator[None]:
    outcome: Any = yield
    report = outcome.get_result()
    if report.failed:
        recorder.failures.add(id_of(item.config, item.nodeid))
    elif report.skipped and not hasattr(report, "wasxfail"):
        recorder.skips.add(id_of(item.config, item.nodeid))
    # A case that calls `xfail` stops there, and is skipped in effect.
    if report.when == "call" and hasattr(report, "wasxfail") and item.get_closest_marker("xfail"):
        recorder.expected_failures.add(id_of(item.config, item.nodeid))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    name = id_of(item.config, item.nodeid)
    recorder.cases[name] = [name] if tamiz.BY_CASE else []
    if tamiz.BY_CASE:
        recorder.push(name)
    yield
    recorder.pop(name)


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_teardown(item: pytest.Item) -> Iterator[None]:
    if tamiz.BY_CASE:
        # The request also knows the fixtures that were asked for at run time.
        fixtures = [*getattr(item, "fixturenames", ()), *getattr(getattr(item, "_request", None), "_fixture_defs", ())]
        recorder.cases.setdefault(id_of(item.config, item.nodeid), []).extend(f"fixture {name}" for name in fixtures)
    profiling.enter()
    yield
    profiling.leave()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_fixture_setup(fixturedef: Any) -> Iterator[None]:
    name, is_shared = f"fixture {fixturedef.argname}", tamiz.BY_CASE and fixturedef.scope != "function"
    if is_shared:
        # Finalizers run from the last to the first, so this and the one below enclose the fixture's own.
        fixturedef.addfinalizer(lambda: recorder.pop(name))
        recorder.push(name)
    profiling.enter()
    yield
    profiling.leave()
    if is_shared:
        recorder.pop(name)
        fixturedef.addfinalizer(lambda: recorder.push(name))
