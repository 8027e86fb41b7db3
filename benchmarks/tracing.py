"""What a recorded run costs against a plain one: tracing.py CHECKOUT [REPEATS].

CHECKOUT is a project whose tests pass under `tamiz run --all`. The two kinds of run take turns, after one to warm up.
"""

import statistics
import sys
from pathlib import Path

from common import TAMIZ, seconds

if __name__ == "__main__":
    repo, repeats = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 5
    plain = [TAMIZ, "run", "--all", "--no-reuse"]
    seconds(repo, plain)
    pairs = [(seconds(repo, plain), seconds(repo, [*plain, "--record"])) for _ in range(repeats)]
    without, traced = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"plain {without:.2f} s, traced {traced:.2f} s: {traced / without:.2f} times")
