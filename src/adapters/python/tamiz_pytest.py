"""A pytest plugin that leaves out the tests which tamiz did not select, and reports the rest."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pytest
import tamiz_report as tamiz

NOTHING_COLLECTED = 5


def is_left_out(path: object) -> bool | None:
    name = tamiz.relative(str(path))
    # Before pytest 8, a package without its `__init__.py` would lose its set-up.
    is_skipped = name in tamiz.SKIP and not name.endswith("__init__.py")
    # False would overrule the project's own reasons to ignore a path.
    return is_skipped or name in tamiz.SKIP_FOLDERS or None


class IgnoreByPath:
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return is_left_out(collection_path)


class IgnoreBeforePytest7:
    def pytest_ignore_collect(self, path: object) -> bool | None:
        return is_left_out(path)


class Plugin:
    def __init__(self, config: pytest.Config) -> None:
        self.rootdir = str(getattr(config, "rootpath", None) or config.rootdir)  # type: ignore[attr-defined]
        # Workers of pytest-xdist pass their reports to the process that started them.
        self.reports = not hasattr(config, "workerinput")

    def id_of(self, nodeid: str) -> str:
        return tamiz.case_id(self.rootdir, nodeid)

    def is_wanted(self, item: pytest.Item) -> bool:
        name = self.id_of(item.nodeid)
        return name.partition("::")[0] not in tamiz.SKIP and name not in tamiz.SPARED

    def emit(self, **event: object) -> None:
        if self.reports:
            tamiz.emit(**event)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        tamiz.emit(spared=[name for name in (self.id_of(item.nodeid) for item in items) if name in tamiz.SPARED])
        items[:] = filter(self.is_wanted, items)
        # This hook is not reached if anything cuts the collection short.
        tamiz.emit(complete=True)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.emit(collected=[self.id_of(item.nodeid) for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self.emit(collected=[self.id_of(nodeid) for nodeid in ids])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.emit(id=self.id_of(report.nodeid), outcome="failed", text=tamiz.shortened(report.longreprtext))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome: str | None = report.outcome
        if report.failed and hasattr(report, "wasxfail"):
            outcome = "skipped"
        elif type(report).__name__.lower() == "subtestreport" and not report.failed:
            return
        # A set-up or tear-down that passed says nothing of the test itself.
        elif report.passed and report.when != "call":
            outcome = None
        text = ""
        if outcome in ("failed", "rerun"):
            captured = "".join(f"\n--- {title} ---\n{content}" for title, content in report.sections)
            text = tamiz.shortened(report.longreprtext + captured)
        start = getattr(report, "start", None)
        self.emit(id=self.id_of(report.nodeid), outcome=outcome, start=start, seconds=report.duration, text=text)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # The tests that were left out would have been found.
        if session.exitstatus == NOTHING_COLLECTED and not tamiz.NEEDS_TESTS:
            session.exitstatus = 0


def pytest_configure(config: pytest.Config) -> None:
    is_old = int(pytest.__version__.split(".")[0]) < 7
    config.pluginmanager.register(IgnoreBeforePytest7() if is_old else IgnoreByPath())
    config.pluginmanager.register(Plugin(config))
    # A threshold for the whole suite cannot be met by a part of it.
    coverage = config.pluginmanager.getplugin("_cov")
    if coverage is not None and tamiz.IS_PARTIAL:
        coverage.options.cov_fail_under = 0
