"""`tamiz select` beside `git status` and other selectors, as ratios from one run.

speed.py [FILES...] generates a repository of each size for each language (default: 5000 50000 250000).
speed.py --real CHECKOUT FILE measures a clean checkout, with an edit to the first function of FILE.
speed.py --commits CHECKOUT measures each of the last 25 commits there, with the cache that the one before left.
Peers that are not on PATH are left out. Exits 1 if a selection is not exact.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import PROJECT, TAMIZ, git, peak_mib, seconds, seconds_with_no_cache, tamiz

SELECT = [TAMIZ, "select", "--base", "HEAD"]
# Beyond these sizes a peer takes minutes.
MOST_FILES = {"ruff": 250_000, "jest": 50_000, "testaruda": 5_000}


def edit_first_function(source: Path) -> None:
    lines = source.read_text().splitlines(keepends=True)
    is_python = source.suffix == ".py"
    start, end = ("def ", ":\n") if is_python else ("export function ", "{\n")
    at = next(number for number, line in enumerate(lines) if line.startswith(start) and line.endswith(end))
    lines.insert(at + 1, "    edited = 1\n" if is_python else "  void 1;\n")
    source.write_text("".join(lines))


def peers(repo: Path, source: str, size: int) -> dict[str, list[str]]:
    if source.endswith(".py"):
        commands = {"ruff": ["ruff", "analyze", "graph", "-q"], "testaruda": ["testaruda", "select", "--files", source]}
    else:
        commands = {"jest": ["jest", "--findRelatedTests", source, "--listTests", "--no-cache", "--no-watchman"]}
    commands = {name: command for name, command in commands.items() if shutil.which(name) and size <= MOST_FILES[name]}
    if "testaruda" in commands:
        for step in ("init", "discover"):
            subprocess.run(["testaruda", step], cwd=repo, capture_output=True, check=False)
    return commands


def measure(name: str, repo: Path, source: str, expected: set[str] | None, with_peers: bool) -> None:
    size = len(git(repo, "ls-files").splitlines())
    time.sleep(1)  # git does not trust the timestamps of files that were just written
    git(repo, "status")
    edit_first_function(repo / source)
    selected = {test["file"] for test in tamiz(repo, *SELECT[1:])["selected"]}
    assert selected == expected or (expected is None and selected), "the selection is not exact"
    cold = statistics.median(seconds_with_no_cache(repo, SELECT) for _ in range(5))
    status, warm = seconds(repo, ["git", "status"], repeats=9), seconds(repo, SELECT, repeats=9)
    print(f"{name}, {size} files, {len(selected)} selected: git status {status:.3f} s")
    print(f"  warm {warm:.3f} s, {warm / status:.1f} times git status, {peak_mib(repo, SELECT)} MiB")
    if size <= 60_000:
        with tempfile.TemporaryDirectory() as folder:
            fresh = Path(folder)
            git(fresh, "clone", "-q", str(repo), ".")
            shutil.copytree(repo / ".tamiz", fresh / ".tamiz")
            edit_first_function(fresh / source)
            restored, status = seconds(fresh, SELECT), seconds(fresh, ["git", "--no-optional-locks", "status"])
            print(f"  fresh checkout {restored:.3f} s, {restored / status:.1f} times git status there")
    shutil.rmtree(repo / ".tamiz")
    print(f"  no cache {cold:.3f} s, {peak_mib(repo, SELECT)} MiB", flush=True)
    for peer, command in peers(repo, source, size - 1000).items() if with_peers else ():
        # They take turns, because the speed of a shared machine drifts.
        turns = [(seconds_with_no_cache(repo, SELECT), seconds(repo, command, check=False)) for _ in range(5)]
        own = statistics.median(theirs for _, theirs in turns)
        ratio = statistics.median(ours / theirs for ours, theirs in turns)
        print(f"  {peer} {own:.3f} s: no cache takes {ratio:.2f} times that; warm is {own / warm:.0f} times as fast")


def measure_commits(checkout: Path) -> None:
    select, times = [TAMIZ, "select", "--base", "HEAD~1"], []
    with tempfile.TemporaryDirectory() as folder:
        repo, saved = Path(folder, "clone"), Path(folder, "saved")
        git(checkout, "-c", "advice.detachedHead=false", "clone", "-q", "--shared", ".", str(repo))
        first, *commits = git(repo, "rev-list", "--first-parent", "--reverse", "-26", "HEAD").split()
        git(repo, "checkout", "-q", first)
        seconds(repo, SELECT)
        time.sleep(1)  # git does not trust the timestamps of files that were just written
        for commit in commits:
            git(repo, "checkout", "-q", commit)
            status, tries = seconds(repo, ["git", "status"], repeats=5), []
            (repo / ".tamiz").rename(saved)
            for _ in range(3):
                shutil.rmtree(repo / ".tamiz", ignore_errors=True)
                shutil.copytree(saved, repo / ".tamiz")
                tries.append(seconds(repo, select))
            shutil.rmtree(saved)
            times.append((status, statistics.median(tries)))
        size = len(git(repo, "ls-files").splitlines())
    ratios = sorted(warm / status for status, warm in times)
    status, warm = (statistics.median(column) for column in zip(*times, strict=True))
    print(f"{checkout.name}, {size} files, {len(times)} commits: git status {status:.3f} s")
    print(
        f"  median {warm:.3f} s, {statistics.median(ratios):.1f} times git status; the slowest {ratios[-1]:.0f} times"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*")
    parser.add_argument("--languages", nargs="*", default=["python", "node"])
    parser.add_argument("--real", nargs=2, action="append", default=[], metavar=("CHECKOUT", "FILE"))
    parser.add_argument("--commits", type=Path, action="append", default=[], metavar="CHECKOUT")
    args = parser.parse_args()
    if not (args.sizes or args.real or args.commits):
        args.sizes = ["5000", "50000", "250000"]
    for size, language in ((size, language) for size in args.sizes for language in args.languages):
        with tempfile.TemporaryDirectory() as folder:
            generate = [sys.executable, str(PROJECT / "benchmarks/make_monorepo.py"), folder]
            subprocess.run([*generate, "--files", size, "--languages", language], check=True)
            [(source, tests)] = json.loads(Path(folder, ".git/truth.json").read_text()).items()
            measure(language, Path(folder), source, set(tests), with_peers=True)
    for checkout, source in args.real:
        try:
            measure(Path(checkout).name, Path(checkout), source, None, with_peers=source.endswith(".py"))
        finally:
            git(Path(checkout), "checkout", "--", source)
    for checkout in args.commits:
        measure_commits(checkout.resolve())
