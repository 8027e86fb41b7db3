"""`tamiz select` against `git status`, in a generated repository: speed.py [FILES]."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import PROJECT, TAMIZ, seconds, tamiz

if __name__ == "__main__":
    size = sys.argv[1] if len(sys.argv) > 1 else "50000"
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder)
        subprocess.run([sys.executable, PROJECT / "benchmarks/make_monorepo.py", repo, "--files", size], check=True)
        truth = json.loads((repo / ".git/truth.json").read_text())
        for source in truth:
            with (repo / source).open("a") as file:
                file.write("\n")
        time.sleep(3)  # neither git nor tamiz trusts the timestamps of files that were just written
        status = seconds(repo, ["git", "status"], repeats=9)
        cold = seconds(repo, [TAMIZ, "select"])
        warm = seconds(repo, [TAMIZ, "select"], repeats=9)
        selected = {test["file"] for test in tamiz(repo, "select")["selected"]}
    assert selected == {test for tests in truth.values() for test in tests}, "the selection is not exact"
    print(f"{size} files: git status {status:.3f} s")
    print(f"select, no cache {cold:.3f} s ({cold / status:.1f} times), cached {warm:.3f} s ({warm / status:.1f} times)")
