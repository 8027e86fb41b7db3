"""The wall time of `tamiz run` against the project's own command: wall_time.py faults/NAME.json CHECKOUT COMMAND...

Each way to run has a copy of CHECKOUT that is built already, so that each pays for compiling the fault. They take turns.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from common import TAMIZ, seconds, seeded

if __name__ == "__main__":
    faults, checkout, own = json.loads(Path(sys.argv[1]).read_text())["faults"], Path(sys.argv[2]), sys.argv[3:]
    run = [TAMIZ, "run", "--base", "HEAD", "--no-reuse"]
    # For each way, the command that prepares its copy, and the one that is timed.
    ways = {
        "own command": (own, own),
        "by reading": ([*run, "--all"], run),
        "recorded": ([*run, "--all", "--record"], run),
    }
    with tempfile.TemporaryDirectory(dir=checkout.resolve().parent) as folder:
        copies = {name: Path(folder, str(number)) for number, name in enumerate(ways)}
        for name, (prepare, _) in ways.items():
            shutil.copytree(checkout, copies[name], symlinks=True, ignore=shutil.ignore_patterns(".tamiz"))
            seconds(copies[name], prepare)
        totals = dict.fromkeys(ways, 0.0)
        for fault in faults:
            for name, (_, command) in ways.items():
                store = {path: path.read_bytes() for path in copies[name].glob(".tamiz/store.db")}
                with seeded(copies[name], fault):
                    totals[name] += seconds(copies[name], command, check=False)
                # Otherwise the tests that failed would be selected for the next fault too.
                for path, content in store.items():
                    path.write_bytes(content)
    for name, total in totals.items():
        print(f"{name}: {total / len(faults):.1f} s for each fault, {total / totals['own command']:.2f} times")
