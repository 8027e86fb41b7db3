import subprocess
from pathlib import Path

QUOTE = Path(__file__).parents[3] / "pricing" / "cmd" / "quote"


def total(net: int) -> int:
    return int(subprocess.check_output(["go", "run", ".", str(net)], cwd=QUOTE))
