"""What the benchmarks share. TAMIZ names the binary; the default is the release build."""

import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[1]
TAMIZ = os.environ.get("TAMIZ", str(PROJECT / "target/release/tamiz"))


def git(repo: Path, *args: str) -> str:
    # Packing in the background would disturb the timings.
    settings = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    return subprocess.check_output(["git", "-C", str(repo), *settings, *args], text=True)


def commit(repo: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    if not (repo / ".git").exists():
        git(repo, "init", "-q", "-b", "main")
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Start")


def tamiz(repo: Path, *args: str) -> Any:
    """The JSON document of a command that must succeed."""
    return json.loads(subprocess.check_output([TAMIZ, "--json", "-q", *args], cwd=repo))


def seconds(repo: Path, command: Sequence[str], repeats: int = 1, check: bool = True) -> float:
    """The median wall time of a command."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run(command, cwd=repo, check=check, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def seconds_with_no_cache(repo: Path, command: Sequence[str]) -> float:
    shutil.rmtree(repo / ".tamiz")
    return seconds(repo, command)


@contextmanager
def seeded(repo: Path, fault: dict[str, Any]) -> Iterator[None]:
    """Puts in one entry of a file in `faults`, and takes it out again."""
    path = repo / fault["file"]
    original = path.read_bytes()
    lines = original.splitlines(keepends=True)
    lines.insert(fault["insert_before_line"] - 1, fault["text"].encode() + b"\n")
    path.write_bytes(b"".join(lines))
    try:
        yield
    finally:
        path.write_bytes(original)


def peak_mib(repo: Path, command: Sequence[str]) -> int:
    """The most memory that a command and its descendants held together, sampled every 2 ms. Linux only."""

    def resident(pid: str, parents_size: str = "") -> int:
        try:
            children = "".join(file.read_text() for file in Path("/proc", pid, "task").glob("*/children"))
            size, pages = Path("/proc", pid, "statm").read_text().split()[:2]
        except OSError:
            return 0
        # Until it executes its own program, a child shows its parent's memory.
        return 0 if size == parents_size else int(pages) + sum(resident(child, size) for child in children.split())

    peak = 0
    with subprocess.Popen(command, cwd=repo, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, resident(str(process.pid)))
            time.sleep(0.002)
    return peak * os.sysconf("SC_PAGE_SIZE") >> 20
