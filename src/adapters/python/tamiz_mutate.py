"""Mutates the given lines with Cosmic Ray, in a copy of the package, and writes one line for each mutant."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from cosmic_ray import commands, work_db  # type: ignore[import-not-found,import-untyped,unused-ignore]
from cosmic_ray.config import ConfigDict  # type: ignore[import-not-found,import-untyped,unused-ignore]
from cosmic_ray.work_item import WorkResult  # type: ignore[import-not-found,import-untyped,unused-ignore]

FOLDER = Path(__file__).resolve().parent
SETTINGS = json.loads((FOLDER / "settings.json").read_text(encoding="utf-8"))
TEST = [sys.executable, "-m", "pytest", "-x", "-q", "-p", "no:cacheprovider"]

if __name__ == "__main__":
    copy = FOLDER / "copy"
    left_out = shutil.ignore_patterns(".git", ".tamiz", ".venv", "venv", ".tox", "node_modules", "__pycache__")
    shutil.copytree(".", copy, ignore=left_out, ignore_dangling_symlinks=True)
    os.chdir(copy)
    roots = [str(copy / root) for root in SETTINGS["roots"]]
    os.environ["PYTHONPATH"] = os.pathsep.join([*roots, os.environ.get("PYTHONPATH", "")])
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    started = time.monotonic()
    if subprocess.run(TEST, check=False).returncode:
        sys.exit("the tests fail with no mutation")
    timeout = (time.monotonic() - started) * 5 + 10
    with work_db.use_db(FOLDER / "session.sqlite") as database:
        commands.init([Path(file) for file in SETTINGS["files"]], database, {})
        for item in database.work_items:
            lines = SETTINGS["files"][str(item.mutations[0].module_path)]
            if lines is not None and item.mutations[0].start_pos[0] not in lines:
                database.set_result(item.job_id, WorkResult(worker_outcome="skipped"))
        config = {"timeout": timeout, "test-command": shlex.join(TEST), "distributor": {"name": "local"}}
        commands.execute(database, ConfigDict(config))
        mutants = [
            {"file": str(mutation.module_path), "line": mutation.start_pos[0], "name": mutation.operator_name}
            | {"value": int(result.test_outcome == "killed")}
            for item, result in database.completed_work_items
            if result.test_outcome in ("killed", "survived")
            for mutation in item.mutations
        ]
    (FOLDER / "mutants.json").write_text(json.dumps(mutants), encoding="utf-8")
