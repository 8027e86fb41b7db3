"""Selection against seeded faults in a real project: recall.py faults/NAME.json CHECKOUT.

CHECKOUT is a clean git checkout of the source that the file names. Exits 1 if a failing test is skipped.
"""

import json
import sys
from pathlib import Path

from common import tamiz

if __name__ == "__main__":
    truth, repo = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
    tests, faults = set(truth["test_files"]), truth["faults"]
    safe, share = 0, 0.0
    for fault in faults:
        path = repo / fault["file"]
        original = path.read_bytes()
        lines = original.splitlines(keepends=True)
        lines.insert(fault["insert_before_line"] - 1, fault["text"].encode() + b"\n")
        try:
            path.write_bytes(b"".join(lines))
            selected = {test["file"] for test in tamiz(repo, "select", "--base", "HEAD")["selected"]}
        finally:
            path.write_bytes(original)
        safe += set(fault["failing_test_files"]) <= selected
        share += len(selected & tests) / len(tests) / len(faults)
    print(f"{safe}/{len(faults)} faults safe, {share:.1%} of test files selected, ideal {truth['ideal_share']:.1%}")
    sys.exit(safe < len(faults))
