"""What the benchmarks share. TAMIZ names the binary; the default is the release build."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[1]
TAMIZ = os.environ.get("TAMIZ", str(PROJECT / "target/release/tamiz"))


def git(repo: Path, *args: str) -> str:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    return subprocess.check_output(["git", "-C", str(repo), *identity, *args], text=True)


def commit(repo: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "init", "-q", "-b", "main")
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Start")


def tamiz(repo: Path, *args: str) -> Any:
    """The JSON document of a command that must succeed."""
    return json.loads(subprocess.check_output([TAMIZ, "--json", "-q", *args], cwd=repo))


def seconds(repo: Path, command: Sequence[str], repeats: int = 1) -> float:
    """The median wall time of a command that must succeed."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run(command, cwd=repo, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)
