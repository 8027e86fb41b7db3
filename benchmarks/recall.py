"""Recall and share for seeded faults in a real project, beside other selectors: recall.py faults/NAME.json CHECKOUT.

CHECKOUT is a clean git checkout of the source that the file names, whose tests can run. It gets no changes: the work is
done in a copy beside it, after any `prepare` script of the file.
Peers that are not installed are left out. Exits 1 if tamiz skips a failing test.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from common import TAMIZ, seeded, tamiz

# From the changed file, some text that names each selected test file.
Selector = Callable[[str], str]


def output(repo: Path, *command: str) -> str:
    environment = os.environ | {"PYTHONPATH": "src", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, cwd=repo, env=environment, capture_output=True, text=True, check=False).stdout


def by_tamiz(repo: Path, level: str) -> Selector:
    def select(_: str) -> str:
        return " ".join(test["file"] for test in tamiz(repo, "select", "--base", "HEAD", "--level", level)["selected"])

    return select


def by_testmon(repo: Path) -> Selector:
    output(repo, "python3", "-m", "pytest", "--testmon", "-q")
    history = {path: path.read_bytes() for path in repo.glob(".testmondata*")}

    def select(_: str) -> str:
        for path in repo.glob(".testmondata*"):
            path.unlink()
        for path, content in history.items():
            path.write_bytes(content)
        return output(repo, "python3", "-m", "pytest", "--testmon", "--collect-only", "-q")

    return select


def by_testaruda(repo: Path) -> Selector:
    output(repo, "testaruda", "init")
    output(repo, "testaruda", "exec", "--files", "pyproject.toml")
    return lambda file: output(repo, "testaruda", "select", "--files", file, "--agent")


def selectors(repo: Path) -> Iterator[tuple[str, Selector]]:
    yield from ((f"tamiz, by {level}", by_tamiz(repo, level)) for level in ("file", "name"))
    output(repo, TAMIZ, "run", "--all", "--record")
    yield "tamiz, recorded", by_tamiz(repo, "recorded")
    if (repo / "package.json").exists() and shutil.which("vitest"):
        yield "vitest related", lambda file: output(repo, "vitest", "related", file, "--run", "--reporter=json")
    elif (repo / "pyproject.toml").exists():
        if "--testmon" in output(repo, "python3", "-m", "pytest", "--help"):
            yield "pytest-testmon", by_testmon(repo)
        if shutil.which("testaruda"):
            yield "testaruda", by_testaruda(repo)


if __name__ == "__main__":
    truth, checkout = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]).resolve()
    tests, faults, has_missed = set(truth["test_files"]), truth["faults"], False
    print(f"ideal: {truth['ideal_share']:.1%} of test files")
    with tempfile.TemporaryDirectory(dir=checkout.parent) as folder:
        repo = shutil.copytree(checkout, Path(folder, "copy"), symlinks=True, ignore=shutil.ignore_patterns(".tamiz"))
        prepare, variables = ["sh", "-ec", truth.get("prepare", "")], os.environ | {"TAMIZ": TAMIZ}
        subprocess.run(prepare, cwd=repo, env=variables, check=True, capture_output=True)
        for name, select in selectors(repo):
            safe, share = 0, 0.0
            for fault in faults:
                with seeded(repo, fault):
                    named = select(fault["file"])
                selected = {test for test in tests if test in named}
                safe += set(fault["failing_test_files"]) <= selected
                share += len(selected) / len(tests) / len(faults)
            print(f"{name}: {safe}/{len(faults)} faults safe, {share:.1%} of test files selected", flush=True)
            has_missed |= name.startswith("tamiz") and safe < len(faults)
    sys.exit(has_missed)
