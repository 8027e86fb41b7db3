"""Changes and graphs of awkward shapes, each at half size and at full size. Exits 1 if doubling one triples the time."""

import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import TAMIZ, commit, seconds_with_no_cache, tamiz

Files = dict[str, str]
TEST = "import m0\ndef test_it():\n    assert m0.f()\n"


def calling(other: int) -> str:
    return f"import m{other}\ndef f():\n    return m{other}.f() + 1\n"


def many_changed(size: int) -> tuple[Files, list[str]]:
    files = {f"m{index}.py": "def f():\n    return 1\n" for index in range(size)}
    tests = {f"test_{index}.py": TEST.replace("m0", f"m{index}") for index in range(size)}
    return files | tests, list(files)


def chain(size: int) -> tuple[Files, list[str]]:
    files = {f"m{index}.py": calling(index + 1) for index in range(size)}
    return files | {f"m{size}.py": "def f():\n    return 1\n", "test_it.py": TEST}, [f"m{size}.py"]


def cycle(size: int) -> tuple[Files, list[str]]:
    files = {f"m{index}.py": calling((index + 1) % size) for index in range(size)}
    return files | {"test_it.py": TEST}, [f"m{size - 1}.py"]


def generated(size: int) -> tuple[Files, list[str]]:
    rows = "".join(f"    {index:7}: ('row', {index:7}),\n" for index in range(size // 32))
    return {"m0.py": f"TABLE = {{\n{rows}}}\ndef f():\n    return 1\n", "test_it.py": TEST}, ["m0.py"]


def cold_seconds(shape: Callable[[int], tuple[Files, list[str]]], size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        repo, (files, changed) = Path(folder), shape(size)
        commit(repo, files)
        for name in changed:
            (repo / name).write_text(files[name].replace(" 1\n", " 2\n"))
        plan = tamiz(repo, "select")
        assert len(plan["selected"]) == plan["total"] and not plan["fallbacks"]
        return statistics.median(seconds_with_no_cache(repo, [TAMIZ, "select"]) for _ in range(3))


if __name__ == "__main__":
    worst = 0.0
    for shape, size in [(many_changed, 5_000), (chain, 10_000), (cycle, 10_000), (generated, 20_000_000)]:
        half, full = cold_seconds(shape, size // 2), cold_seconds(shape, size)
        print(f"{shape.__name__} {size}: {full:.2f} s, {full / half:.1f} times half that size", flush=True)
        worst = max(worst, full / half)
    sys.exit(worst > 3)
