"""A pytest plugin that reports the files which pytest would collect, without importing them."""

from __future__ import annotations

import sys

import pytest
import tamiz_report as tamiz
from _pytest.reports import CollectReport


def note(node: pytest.Collector | pytest.Item) -> None:
    path = node.path if hasattr(node, "path") else node.fspath
    kind = type(node).__module__.partition(".")[0]
    is_module = isinstance(node, pytest.Module) and "doctest" not in type(node).__name__.lower()
    tamiz.emit(file=tamiz.relative(str(path)), collector="" if is_module else kind)


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> CollectReport | None:
    # Before pytest 8, a package was a kind of file.
    if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
        return None
    note(collector)
    return CollectReport(collector.nodeid, "passed", None, [])


def pytest_collection_finish(session: pytest.Session) -> None:
    # A plugin can make a test without a collector.
    for item in session.items:
        note(item)
    plugins = session.config.pluginmanager.get_plugins()
    tamiz.emit(loads=[tamiz.file_of(plugin) for plugin in plugins if type(plugin) is type(sys)])


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    # The hook that judges coverage would also overwrite the project's reports of it.
    coverage = config.pluginmanager.getplugin("_cov")
    if coverage is not None:
        coverage.options.cov_report, coverage.options.cov_fail_under = {}, 0
