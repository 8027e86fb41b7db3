"""Selection with four slow adapters, against one. Exits 1 above 1.3 times."""

import sys
import tempfile
from pathlib import Path

from common import PROJECT, TAMIZ, commit, seconds, tamiz

ADAPTER = PROJECT / "tests/fixtures/faulty_adapter.py"


def selection_time(adapters: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        repo, files = Path(folder), {"tamiz.toml": ""}
        for name in (f"x{index}" for index in range(adapters)):
            command = f"'{sys.executable}' '{ADAPTER}' healthy --delay 1 --ext .{name}"
            files["tamiz.toml"] += f'[adapters.{name}]\ncommand = "{command}"\nfiles = ["*.{name}"]\n'
            files |= {f"src/a.{name}": "", f"tests/a_test.{name}": "", f"tests/b_test.{name}": ""}
        commit(repo, files)
        for source in repo.glob("src/*"):
            source.write_text("edited")
        assert len(tamiz(repo, "select")["selected"]) == adapters
        return seconds(repo, [TAMIZ, "select"], repeats=3)


if __name__ == "__main__":
    one, four = selection_time(1), selection_time(4)
    print(f"one adapter {one:.2f} s, four {four:.2f} s: {four / one:.2f} times")
    sys.exit(four / one > 1.3)
