"""Wall time against its lower bound, and the evenness of shards, for skewed durations.

The tests are real pytest files that sleep. Exits 1 if either figure is more than 10% off.
"""

import random
import sys
import tempfile
from pathlib import Path

from common import TAMIZ, commit, seconds, tamiz

FILES, JOBS, SHARDS = 80, 4, 8

if __name__ == "__main__":
    rng = random.Random(1)
    durations = {f"p{index % 2}/test_{index}.py": round(rng.lognormvariate(-0.5, 1.2), 2) for index in range(FILES)}
    total, longest = sum(durations.values()), max(durations.values())
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder)
        tests = {name: f"import time\ndef test_it():\n    time.sleep({time})\n" for name, time in durations.items()}
        commit(repo, {"p0/pyproject.toml": "", "p1/pyproject.toml": "", **tests})
        tamiz(repo, "run", "--all")  # records the durations
        wall = seconds(repo, [TAMIZ, "run", "--all", "--jobs", str(JOBS)])

        tamiz(repo, "select", "--all", "--output", ".tamiz/plan.json")
        loads = []
        for index in range(1, SHARDS + 1):
            shard = f"{index}/{SHARDS}"
            record = tamiz(repo, "run", "--plan", ".tamiz/plan.json", "--shard", shard, "--jobs", str(JOBS))
            loads.append(sum(result["duration_ms"] for result in record["results"]) / 1000)

    bound = max(total / JOBS, longest)
    unevenness = max(abs(load * SHARDS / sum(loads) - 1) for load in loads)
    print(f"{FILES} files, {total:.1f} s in all, from {min(durations.values())} s to {longest} s")
    print(f"{JOBS} jobs: {wall:.1f} s, lower bound {bound:.1f} s: {wall / bound:.3f} times")
    print(f"{SHARDS} shards: {min(loads):.2f} s to {max(loads):.2f} s, at most {unevenness:.1%} from even")
    sys.exit(wall / bound > 1.1 or unevenness > 0.1)
