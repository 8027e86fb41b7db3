"""Watches which of the repository's functions a process enters, and which of its files it opens."""

from __future__ import annotations

import dis
import json
import os
import re
import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable

FOLDER = os.path.dirname(os.path.abspath(__file__))
ROOT = os.environ.get("TAMIZ_RECORD_ROOT", "") + "/"
# The folder in which the children of a recording process report.
INBOX = "TAMIZ_RECORD_INBOX"
# The folder in which the tracer answers, if there is one.
TRACER = os.environ.get("TAMIZ_TRACE_INBOX", "")
FILE_EVENTS = frozenset(["open", "os.utime", "os.chmod"])
SPAWNING = frozenset(
    ["subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.forkpty", "os.spawn", "os.exec"]
)
# These commands tell of the machine or of the commit, and read no source.
PROBES = (
    "uname",
    "which",
    "ldconfig",
    "lscpu",
    "sysctl",
    "fc-list",
    "git describe",
    "git rev-parse",
    "git rev-list",
    "git log",
)
# These run nothing, and read only the files that they are given.
PLAIN_TOOLS = ("cat", "less", "more", "head", "tail", "wc", "echo", "true", "false", "sleep", "stty", "tput")
# These read source files to run them, to show a line of them, or to find values for random examples.
SOURCE_READERS = (
    "importlib",
    "_frozen_importlib",
    "_pytest",
    "traceback",
    "warnings",
    "inspect",
    "coverage",
    "hypothesis",
)
# These read for their callers.
GO_BETWEENS = ("linecache", "tokenize", "pathlib")
# As the path of a finding: something happened that could not be followed, or a docstring may have been read.
BLIND, DOCSTRING = "", "\0"
# A library read a docstring before the tests started, which is mostly one of its own.
EARLY_DOCSTRING = "\0\0"
# The metadata of a package that was installed from a folder was read, and with it perhaps its version.
METADATA = "\0\0\0"
# As the line of a finding: the file's times or permissions were set, or it was opened for writing.
TOUCHED, WRITTEN = -1, -2
# These only copy a docstring, or show it in a report.
DOCSTRING_CARRIERS = re.compile(
    r"/(_pytest|pluggy|attr|pygments|typing_extensions\.py|tamiz_\w+\.py)(/|$)|^<(frozen|string)"
    r"|/python[\d.]+t?/(argparse|collections|contextlib|dataclasses|enum|fractions|functools|re|reprlib|ssl|types"
    r"|typing|unittest)\b"
)

# The flag `CO_OPTIMIZED`, which the code of a module or a class lacks.
IS_FUNCTION = 1

# Bound now, because tests patch them.
_abspath, _basename, _fsdecode = os.path.abspath, os.path.basename, os.fsdecode
_write, _dumps, _getframe = os.write, json.dumps, sys._getframe
_open, _loads, _getpid, _access = open, json.loads, os.getpid, os.access


def take_trace() -> dict[str, Any] | None:
    """What the tracer has seen of this process and its descendants since the last call.

    From the first call on, this process is left out of what its ancestors take.
    """
    if not TRACER:
        return None
    try:
        with _open(f"{TRACER}/{_getpid()}.take", "rb") as answer:
            trace: dict[str, Any] = _loads(answer.read())
    except (OSError, ValueError):
        return None
    return trace


def first_line(code: CodeType) -> int:
    return 0 if code.co_name == "<module>" else code.co_firstlineno


def reads_docstring(code: CodeType) -> bool:
    if DOCSTRING_CARRIERS.search(code.co_filename):
        return False
    # The name may be part of a text, as in "{0.__doc__}".
    loaded = (step.argval for step in dis.get_instructions(code) if step.opname.startswith("LOAD_"))
    return any(type(value) is str and "__doc__" in value for value in loaded)


def names_docstring(code: CodeType) -> bool:
    """A quick test, which passes all code that may read one."""
    if "__doc__" in code.co_names:
        return True
    # A generator would itself be code that is entered.
    for value in code.co_consts:  # noqa: SIM110
        if type(value) is str and "__doc__" in value:
            return True
    return False


def is_source_reader(frame: FrameType | None) -> bool:
    """With no frame, the interpreter itself opens a script."""
    while frame and str(frame.f_globals.get("__name__")).startswith(GO_BETWEENS):
        frame = frame.f_back
    return not frame or str(frame.f_globals.get("__name__")).split(".")[0] in SOURCE_READERS


def files_read_by(command: object) -> list[str] | None:
    """None unless the command is known to run none of the project's code."""
    words = [str(word) for word in command] if isinstance(command, (list, tuple)) else []
    if words[:2] == ["/bin/sh", "-c"] and len(words) == 3 and set(words[2]).isdisjoint("$`;|&<>*?[(~\\'\"\n"):
        words = words[2].split()
    program = _basename(words[0]) if words else ""
    if program in PLAIN_TOOLS and words[0] in (program, f"/bin/{program}", f"/usr/bin/{program}"):
        return words[1:]
    return [] if program in PROBES or " ".join([program, *words[1:2]]) in PROBES else None


class Watcher:
    """Passes on each thing that it sees, at least once between two flushes. A line of None is a file that was opened."""

    def __init__(self, note: Callable[[str, int | None], None]) -> None:
        self.note = note
        self.paths: dict[str, str] = {}
        self.docstring_readers: dict[CodeType, bool] = {}
        self.are_tests_running = False
        self.spawns = 0
        self.is_blind = False
        self.gets_source = False
        self.is_active = True
        self.is_child = False
        self.profiler: Any = None
        self.is_profiling = False
        self.monitoring: Any = getattr(sys, "monitoring", None)

    def start(self, is_eager: bool) -> None:
        """An eager watcher reports at once, for a process that may be killed."""
        self.is_child = self.are_tests_running = is_eager
        sys.addaudithook(self.audit)
        tool = self.monitoring and next((tool for tool in (4, 3) if self.monitoring.get_tool(tool) is None), None)
        if tool:
            self.monitoring.use_tool_id(tool, "tamiz")
            events = self.monitoring.events
            for event in (events.PY_START, events.PY_RESUME):
                self.monitoring.register_callback(tool, event, self.monitor)
            self.monitoring.set_events(tool, events.PY_START | events.PY_RESUME)
            return
        self.monitoring = None
        threading.setprofile(self.profile)
        if is_eager or sys.implementation.name != "cpython":
            sys.setprofile(self.profile)
        else:
            # The C profiler lists the code that ran at a fraction of the cost of a Python callback.
            import _lsprof

            self.profiler = _lsprof.Profiler()
            self.resume()

    def become_eager(self, note: Callable[[str, int | None], None]) -> None:
        self.note, self.is_child = note, True
        if self.monitoring:
            self.monitoring.restart_events()
        else:
            self.profiler = None
            sys.setprofile(self.profile)

    def pause(self) -> None:
        """Spares the profiler's cost while only pytest's own code runs."""
        if self.profiler and self.is_profiling:
            # A test may have started a profiler of its own.
            self.is_blind |= sys.getprofile() is not self.profiler
            self.profiler.disable()
            self.is_profiling = False

    def resume(self) -> None:
        if self.profiler and not self.is_profiling:
            self.is_profiling = True
            self.profiler.enable(False, False)

    def flush(self) -> None:
        if self.monitoring:
            self.monitoring.restart_events()
        elif self.profiler:
            was_profiling = self.is_profiling
            self.pause()
            for entry in self.profiler.getstats():
                self.enter(entry.code)
            self.profiler.clear()
            if was_profiling:
                self.resume()
        if self.gets_source:
            self.gets_source = False
            self.note_cached_source()

    def note_cached_source(self) -> None:
        """Once `linecache` holds a file, reading it opens nothing."""
        for name in list(getattr(sys.modules.get("linecache"), "cache", ())):
            if self.relative(name):
                self.note(self.relative(name), None)

    def relative(self, path: str) -> str:
        """Empty for a file outside the repository."""
        full = _abspath(path)
        full = full if full.startswith(ROOT) else os.path.realpath(full)
        is_own = full.startswith(ROOT) and "/site-packages/" not in full and not full.startswith(FOLDER)
        return full[len(ROOT) :] if is_own else ""

    def path_of(self, code: CodeType) -> str:
        path = self.paths.get(code.co_filename)
        if path is None:
            # Finding the path enters functions too.
            self.paths[code.co_filename] = ""
            path = self.paths[code.co_filename] = self.relative(code.co_filename)
        return path

    def enter(self, code: CodeType) -> None:
        if names_docstring(code):
            self.note_docstring(code)
        path = self.path_of(code)
        if path and self.is_active:
            self.note(path, first_line(code))
        elif code.co_name == "getsource" and code.co_filename.endswith("/inspect.py"):
            self.gets_source = True
            if self.is_child:
                self.note(BLIND, None)

    def note_docstring(self, code: CodeType) -> None:
        if code not in self.docstring_readers:
            # Reading the code enters functions too.
            self.docstring_readers[code] = False
            self.docstring_readers[code] = reads_docstring(code)
        is_own = bool(self.path_of(code))
        if self.docstring_readers[code] and self.is_active and (is_own or code.co_flags & IS_FUNCTION):
            self.note(DOCSTRING if is_own or self.are_tests_running else EARLY_DOCSTRING, None)

    def monitor(self, code: CodeType, _offset: int) -> Any:
        self.enter(code)
        return self.monitoring.DISABLE

    def profile(self, frame: FrameType, event: str, _argument: object) -> None:
        code = frame.f_code
        if event == "call" and (self.paths.get(code.co_filename) != "" or "__doc__" in code.co_names):
            self.enter(code)

    def note_open(self, name: str, caller: FrameType | None) -> None:
        is_run = name.endswith(".pyc") or (name.endswith(".py") and is_source_reader(caller))
        path = "" if is_run else self.relative(name)
        if path:
            self.note(path, None)
        folder, _, file = name.rpartition("/")
        # Every runner reads the entry points, which are compared as part of what is installed.
        is_metadata = folder.endswith("-info") and file != "entry_points.txt"
        is_local = is_metadata and (path or _access(f"{folder}/direct_url.json", os.F_OK))
        # pkg_resources takes versions from the names of folders.
        if is_local or "/pkg_resources/" in name:
            self.note(METADATA, None)

    def note_alteration(self, name: str, how: int) -> None:
        if self.relative(name):
            self.note(self.relative(name), how)

    def note_spawn(self, event: str, arguments: tuple[Any, ...]) -> None:
        read = files_read_by(arguments[1]) if event in ("subprocess.Popen", "os.posix_spawn") else None
        if read is None:
            self.spawns += 1
            # Nobody counts the children of a child.
            if self.is_child and "fork" not in event:
                self.note(BLIND, None)
        folder = _fsdecode(arguments[2] or "") if event == "subprocess.Popen" else ""
        for path in filter(None, (self.relative(os.path.join(folder, name)) for name in read or ())):
            self.note(path, None)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        try:
            if event in FILE_EVENTS and self.is_active and isinstance(arguments[0], (str, bytes, os.PathLike)):
                name = _fsdecode(arguments[0])
                if event == "open":
                    self.note_open(name, _getframe().f_back)
                if event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR):
                    self.note_alteration(name, WRITTEN if event == "open" else TOUCHED)
            elif event in SPAWNING and self.is_active:
                self.note_spawn(event, arguments)
        except (OSError, TypeError, ValueError):
            # An error here would become the error of the test's own call.
            self.note(BLIND, None)


def child_reporter(inbox: str) -> Callable[[str, int | None], None]:
    """Appends each new finding to this process's file in the inbox."""
    descriptor = os.open(f"{inbox}/{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    reported: set[tuple[str, int | None]] = set()
    identity = os.fstat(descriptor).st_ino

    def note(path: str, line: int | None) -> None:
        if (path, line) not in reported:
            reported.add((path, line))
            try:
                # A daemon closes all descriptors, and the number may since have gone to another file.
                if os.fstat(descriptor).st_ino == identity:
                    _write(descriptor, _dumps([path, line]).encode() + b"\n")
            except OSError:
                pass

    return note


def watch_as_child() -> None:
    if os.path.isdir(os.environ.get(INBOX, "")):
        take_trace()
        Watcher(child_reporter(os.environ[INBOX])).start(is_eager=True)
