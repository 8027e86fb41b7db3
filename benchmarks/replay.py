"""Replays a pytest project's commits as its CI would, with tamiz and with pytest-testmon: replay.py CLONE COMMIT COUNT.

The suite is recorded at the oldest commit, and each later one renews what it runs. The Python on PATH needs the project's
test dependencies and pytest-testmon. Each selector has a clone of its own and one core, and they take turns.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import xml.etree.ElementTree as ET
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from common import TAMIZ, git

PYTEST = ["python3", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--junitxml=.git/results.xml"]
RECORD = [TAMIZ, "run", "--record", "--no-reuse", "--jobs=1", "--json", "-q"]
# For each selector, its first command and its later ones.
SELECTORS = {
    "pytest": (PYTEST, PYTEST),
    "pytest-testmon": ([*PYTEST, "--testmon"], [*PYTEST, "--testmon", "--testmon-forceselect"]),
    "tamiz": ([*RECORD, "--all"], [*RECORD, "--base=HEAD~1"]),
    "tamiz, by case": ([*RECORD, "--all"], [*RECORD, "--base=HEAD~1"]),
}


def junit_name(case: str) -> str:
    """The name that pytest's JUnit report has for a case that tamiz names."""
    path, bracket, parameters = case.partition("[")
    file, _, rest = path.partition("::")
    return ".".join([file.removesuffix(".py").replace("/", "."), *rest.split("::")]) + bracket + parameters


def run(repo: Path, command: list[str]) -> tuple[dict[str, float], float]:
    """The seconds of each case that ran, and of the whole command."""
    started = time.perf_counter()
    environment = os.environ | {"PYTHONPATH": str(repo / "src" if (repo / "src").is_dir() else repo)}
    output = subprocess.run(command, cwd=repo, env=environment, capture_output=True, check=False).stdout
    seconds = time.perf_counter() - started
    if command[0] == TAMIZ:
        return {junit_name(case["id"]): case["duration_ms"] / 1000 for case in json.loads(output)["results"]}, seconds
    cases = ET.parse(repo / ".git/results.xml").iter("testcase")
    return {f"{case.get('classname')}.{case.get('name')}": float(case.get("time", 0)) for case in cases}, seconds


def clone(source: Path, target: Path, by_case: bool) -> Path:
    git(source, "clone", "-q", "--shared", "--no-checkout", ".", str(target))
    (target / ".git/info/exclude").write_text("tamiz.toml\n.testmondata*\n")
    if by_case:
        (target / "tamiz.toml").write_text("[adapters.python]\nindependent_cases = true\n")
    return target


def changes_code(repo: Path, commit: str) -> bool:
    changed = git(repo, "diff", "--name-only", f"{commit}~1", commit, "--", "*.py").splitlines()
    return any("tests" not in Path(path).parts for path in changed)


def replay(source: Path, commits: list[str], folder: Path) -> None:
    repos = {name: clone(source, folder / str(at), "case" in name) for at, name in enumerate(SELECTORS)}
    shares: dict[str, list[float]] = defaultdict(list)
    times: dict[str, list[float]] = defaultdict(list)
    for commit in commits:
        ran = {}
        for name, repo in repos.items():
            git(repo, "checkout", "-q", "--force", commit)
            ran[name], seconds = run(repo, SELECTORS[name][commit != commits[0]])
            times[name].append(seconds)
        # A report rounds a case's time to milliseconds.
        weights = {case: seconds + 0.001 for case, seconds in ran["pytest"].items()}
        if commit != commits[0] and changes_code(source, commit):
            for name, cases in ran.items():
                shares[name].append(sum(weights.get(case, 0) for case in cases) / sum(weights.values()))
            print(commit[:10], *(f"{shares[name][-1]:.0%}" for name in SELECTORS), flush=True)
    first, *later = times["pytest"]
    for name in SELECTORS:
        print(
            f"{name}: {fmean(shares[name]):.1%} of test time in {len(shares[name])} commits that change code;",
            f"wall time against pytest: first run {times[name][0] / first:.2f},",
            f"later runs {sum(times[name][1:]) / sum(later):.2f}, all {sum(times[name]) / (first + sum(later)):.2f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("commit", help="the newest commit")
    parser.add_argument("count", type=int)
    args = parser.parse_args()
    history = git(args.clone, "rev-list", "--first-parent", "--reverse", f"-{args.count + 1}", args.commit).split()
    with tempfile.TemporaryDirectory() as scratch:
        replay(args.clone.resolve(), history, Path(scratch))
