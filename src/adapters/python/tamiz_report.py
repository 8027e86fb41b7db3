"""What tamiz asks of a run, and the report that goes back: one event a line."""

from __future__ import annotations

import json
import os

with open(os.path.join(os.path.dirname(__file__), "settings.json"), encoding="utf-8") as _file:
    _settings = json.load(_file)

ROOT: str = _settings["root"]
RUN: list[str] = _settings["run"]
SKIP = frozenset(_settings["skip"])
SKIP_FOLDERS = frozenset(_settings["skip_folders"])
# On a retry, the ids of the cases that failed.
CASES = frozenset(_settings["cases"])
# The ids of the cases that a recorded run shows to be unaffected.
SPARED = frozenset(_settings["spared"])

# Opened and bound now, because tests patch these and change the working folder.
_descriptor = os.open(_settings["report"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
_write, _dumps, _getpid, _normpath = os.write, json.dumps, os.getpid, os.path.normpath
_owner = _getpid()


def relative(path: str) -> str:
    """The path as tamiz names it, from the root."""
    path = _normpath(path)
    return path[len(ROOT) + 1 :] or "." if (path + "/").startswith(ROOT + "/") else path


def emit(**event: object) -> None:
    """Report at once, so that a crash loses nothing that came before it."""
    if _getpid() == _owner:
        line = _dumps(event, ensure_ascii=False) + "\n"
        _write(_descriptor, line.encode("utf-8", "replace"))
