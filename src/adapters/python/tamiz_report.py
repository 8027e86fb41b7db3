"""What tamiz asks of a run, and the report that goes back: one event a line."""

from __future__ import annotations

import json
import os
import sys

with open(os.path.join(os.path.dirname(__file__), "settings.json"), encoding="utf-8") as _file:
    _settings = json.load(_file)

ROOT: str = _settings["root"]
RUN: list[str] = _settings["run"]
SKIP = set(_settings["skip"])
SKIP_FOLDERS = frozenset(_settings["skip_folders"])
# The ids of the cases that a recorded run shows to be unaffected.
SPARED = frozenset(_settings["spared"])
# Some of the suite is left out, so nothing can be asked of it as a whole.
IS_PARTIAL: bool = _settings["is_partial"]
IS_WHOLE = not IS_PARTIAL
# The project's own command would fail if it found no test here.
NEEDS_TESTS: bool = _settings["needs_tests"]
MEASURES_COVERAGE: bool = _settings["coverage"]
RECORDS: bool = _settings["records"]
# Each case is recorded apart from the others of its file.
BY_CASE: bool = _settings["by_case"]
# Each list has files that must run in one process.
TIES: list[list[str]] = _settings["ties"]
LONGEST_TEXT = 32 << 10

# Opened and bound now, because tests patch these and change the working folder.
_descriptor = os.open(_settings["report"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
_write, _dumps, _getpid, _normpath = os.write, json.dumps, os.getpid, os.path.normpath
_owner = _getpid()


def relative(path: str) -> str:
    """The path as tamiz names it, from the root."""
    path = _normpath(path)
    return path[len(ROOT) + 1 :] or "." if (path + "/").startswith(ROOT + "/") else path


def case_id(rootdir: object, nodeid: str) -> str:
    """pytest's id for a case, with the file as tamiz names it."""
    file, separator, name = nodeid.partition("::")
    return relative(f"{rootdir}/{file}") + separator + name


def file_of(module: object) -> str:
    """The module's file as tamiz names it, or the empty string if it has none."""
    file = vars(module).get("__file__") if type(module) is type(sys) else None
    return relative(os.path.abspath(file)) if isinstance(file, str) else ""


def shortened(text: str) -> str:
    """The text without its middle, if it is too long for a report."""
    excess, half = len(text) - LONGEST_TEXT, LONGEST_TEXT // 2
    return text if excess <= 0 else f"{text[:half]}\n[{excess} characters left out]\n{text[-half:]}"


def take_over() -> None:
    """Lets this fork report. One that a test makes must not."""
    global _owner
    _owner = _getpid()


def fall_silent() -> None:
    global _owner
    _owner = 0


def emit(**event: object) -> None:
    """Report at once, so that a crash loses nothing that came before it."""
    if _getpid() == _owner:
        line = _dumps(event, ensure_ascii=False) + "\n"
        _write(_descriptor, line.encode("utf-8", "replace"))
