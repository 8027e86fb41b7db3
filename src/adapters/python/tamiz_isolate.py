"""Gives each test file a process of its own, so that no file gets a result that another has computed.

As a program, it runs pytest anew for each group of files. Its arguments are a file with the groups, and then pytest's.
"""

from __future__ import annotations

import atexit
import json
import os
import stat
import subprocess
import sys
import threading
from collections.abc import Iterable
from typing import Callable, NoReturn

import tamiz_report as tamiz

# The variable that names the only files which a new process is to run.
ONLY = "TAMIZ_RECORD_ONLY"
# Libraries start these anew after a fork.
RESTARTED_THREADS = ("jemalloc_bg_thd\n",)


def groups_of(files: Iterable[str]) -> list[list[str]]:
    """In order, the files that must share a process."""
    groups: dict[str, list[str]] = {}
    for file in dict.fromkeys(files):
        groups.setdefault(next((tie[0] for tie in tamiz.TIES if file in tie), file), []).append(file)
    return list(groups.values())


def sockets() -> set[int]:
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        try:
            details = os.fstat(descriptor)
        except OSError:
            continue
        if stat.S_ISSOCK(details.st_mode):
            found.add(details.st_ino)
    return found


INHERITED_SOCKETS = sockets()


def can_fork() -> bool:
    """A fork would lose other threads, and share connections."""
    try:
        names = set()
        for task in os.listdir("/proc/self/task"):
            with open(f"/proc/self/task/{task}/comm", encoding="utf-8", errors="replace") as file:
                names.add(file.read())
    except OSError:
        return False
    # A thread with no name of its own is mostly one of BLAS, which prepares for forks.
    has_threads = threading.active_count() > 1 or len(names.difference(RESTARTED_THREADS)) > 1
    return not has_threads and sockets() <= INHERITED_SOCKETS


def in_child(fork: Callable[[], int], only_records: bool) -> int | None:
    """Returns None in a new child, and its exit status in the parent. One that only records reports no results."""
    sys.stdout.flush()
    sys.stderr.flush()
    pid = fork()
    if pid == 0:
        if not only_records:
            tamiz.take_over()
        # What the parent has set up must outlast this process.
        atexit._clear()
        return None
    status = os.waitpid(pid, 0)[1]
    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)


def leave_child(status: int) -> NoReturn:
    try:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def main() -> int:
    with open(sys.argv[1], encoding="utf-8") as file:
        plan, worst = json.load(file), 0
    for number, group in enumerate(plan["groups"], 1):
        # Coverage adds up over the processes, so only the last can judge it.
        flags = ["--cov-append"] if plan["has_coverage"] else []
        is_last = number == len(plan["groups"]) and not tamiz.IS_WHOLE
        flags += ["--cov-fail-under=0"] if plan["has_coverage"] and not is_last else []
        command = [sys.executable, "-m", "pytest", *sys.argv[2:], *flags]
        status = subprocess.run(command, env={**os.environ, ONLY: json.dumps(group)}, check=False).returncode
        worst = max(worst, status if status >= 0 else 128 - status)
        if worst and plan["stops_early"] and not tamiz.IS_WHOLE:
            break
    if tamiz.IS_WHOLE:
        plain = sys.argv[2:]
        at = plain.index("tamiz_pytest_record")
        os.execv(sys.executable, [sys.executable, "-m", "pytest", *plain[: at - 1], *plain[at + 1 :]])
    return worst


if __name__ == "__main__":
    sys.exit(main())
