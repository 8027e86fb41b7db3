"""What looking up 10,000 test files in a shared store at 50 ms of latency adds to a run. Exits 1 above two seconds."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import PROJECT, TAMIZ, commit, git, seconds, tamiz

TESTS, LATENCY, WRITERS = 10_000, 0.05, 10
TEST = "import unittest\nfrom core import value\n\nclass T(unittest.TestCase):\n    def test(self):\n        value()\n"


def measure(repo: Path, url: str) -> tuple[float, float]:
    """The seconds of a run that finds every pass in the store, and of the same selection with no store."""
    files = {f"tests/part{index % WRITERS}/test_{index}.py": TEST for index in range(TESTS)}
    files |= {f"tests/part{part}/__init__.py": "" for part in range(WRITERS)}
    commit(repo, files | {"tests/__init__.py": "", "core.py": "def value():\n    return 1\n"})
    commit(repo, {"core.py": "def value():\n    return 2\n"})
    os.environ.update(CI="true", TAMIZ_SHARED_URL=url, TAMIZ_SHARED_TOKEN="token", TAMIZ_SHARED_MODE="write")
    for part in range(WRITERS):
        tamiz(repo, "run", "--all", "--only", f"tests/part{part}")
    # The tree that is looked up is not the one that passed, so the two must be compared.
    commit(repo, {"README.md": "Edited."})
    run = ["run", "--base", git(repo, "rev-parse", "HEAD~2").strip()]
    os.environ["TAMIZ_SHARED_MODE"] = "read"
    assert sum(result.get("shared", False) for result in tamiz(repo, *run)["results"]) == TESTS
    shared = seconds(repo, [TAMIZ, *run], repeats=5)
    os.environ["TAMIZ_SHARED_MODE"] = "off"
    return shared, seconds(repo, [TAMIZ, "select", *run[1:]], repeats=5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            str(PROJECT / "tests/fixtures/web_store.py"),
            f"{folder}/store",
            str(LATENCY),
            "token",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                with_store, without = measure(
                    Path(folder, "repo"), f"http://127.0.0.1:{server.stdout.readline().strip()}"
                )
            finally:
                server.terminate()
    print(
        f"{with_store:.2f} s against {without:.2f} s: {with_store - without:.2f} s more, {with_store / without:.1f} times"
    )
    sys.exit(with_store - without > 2)
