"""A pytest plugin that leaves out the tests which tamiz did not select, and reports the rest."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pytest
import tamiz_report as tamiz

NOTHING_COLLECTED = 5


def is_left_out(path: object) -> bool | None:
    name = tamiz.relative(str(path))
    # False would overrule the project's own reasons to ignore a path.
    return name in tamiz.SKIP or name in tamiz.SKIP_FOLDERS or None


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
        file, separator, name = nodeid.partition("::")
        return tamiz.relative(f"{self.rootdir}/{file}") + separator + name

    def is_wanted(self, item: pytest.Item) -> bool:
        name = self.id_of(item.nodeid)
        if tamiz.CASES:
            return name in tamiz.CASES
        return name.partition("::")[0] not in tamiz.SKIP and name not in tamiz.SPARED

    def emit(self, **event: object) -> None:
        if self.reports:
            tamiz.emit(**event)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        tamiz.emit(spared=[name for name in (self.id_of(item.nodeid) for item in items) if name in tamiz.SPARED])
        items[:] = filter(self.is_wanted, items)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.emit(collected=[self.id_of(item.nodeid) for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self.emit(collected=[self.id_of(nodeid) for nodeid in ids])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.emit(id=self.id_of(report.nodeid), outcome="failed", text=report.longreprtext)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # A set-up or tear-down that passed says nothing of the test itself.
        outcome = report.outcome if report.when == "call" or not report.passed else None
        text = ""
        if report.failed:
            captured = "".join(f"\n--- {title} ---\n{content}" for title, content in report.sections)
            text = report.longreprtext + captured
        start = getattr(report, "start", None)
        self.emit(id=self.id_of(report.nodeid), outcome=outcome, start=start, seconds=report.duration, text=text)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == NOTHING_COLLECTED:
            session.exitstatus = 0


def pytest_configure(config: pytest.Config) -> None:
    is_old = int(pytest.__version__.split(".")[0]) < 7
    config.pluginmanager.register(IgnoreBeforePytest7() if is_old else IgnoreByPath())
    config.pluginmanager.register(Plugin(config))
    # A threshold for the whole suite cannot be met by a part of it.
    coverage = config.pluginmanager.getplugin("_cov")
    if coverage is not None and (tamiz.SKIP or tamiz.CASES or tamiz.SPARED):
        coverage.options.cov_fail_under = 0
