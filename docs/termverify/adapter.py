"""A tamiz adapter for the terminal tests in `*.test.toml` files."""

import ast
import hashlib
import json
import sys
import tomllib
from pathlib import Path
from typing import Any


def add_imports(file: Path, seen: set[Path]) -> None:
    """Adds the file, and every module beside it that it imports however indirectly, to `seen`."""
    if file in seen:
        return
    # A missing file counts too, since the change may have deleted it.
    seen.add(file)
    if not file.exists():
        return
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules = [node.module]
        else:
            continue
        for module in modules:
            path = file.with_name(module.partition(".")[0])
            if path.is_dir():
                raise ValueError(f"{path} is a package")
            add_imports(path.with_suffix(".py"), seen)


def uses(test: str) -> set[Path]:
    """Returns the test, its program and the program's modules."""
    seen = {Path(test)}
    program = Path(tomllib.loads(Path(test).read_text("utf-8"))["program"])
    add_imports(program.resolve().relative_to(Path.cwd()), seen)
    return seen


def static_deps(tests: list[str], changed: list[str]) -> dict[str, Any]:
    reply = {"candidates": tests, "edges": [], "unresolved": [], "symbol_edges": []}
    try:
        pairs = [(test, str(file)) for test in tests for file in sorted(uses(test)) if str(file) in changed]
    except (OSError, SyntaxError, ValueError, KeyError, TypeError):
        # Some imports are unknown, so tamiz must run the whole suite.
        return {**reply, "unresolved": changed}
    return {**reply, "edges": [{"from": t, "to": f, "weight": 1_000_000, "origin": "static"} for t, f in pairs]}


def fingerprint(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else "missing"


def answer(command: str, params: dict[str, Any]) -> dict[str, Any]:
    tests = sorted(str(path) for path in Path().rglob("*.test.toml"))
    match command:
        case "handshake":
            about = {"name": "termverify", "version": "1", "languages": ["python"], "granularity": "file"}
            return {"result": {**about, "protocol": 1, "capabilities": {}}}
        case "discover":
            return {"result": [{"node_id": test, "suite_kind": "integration", "file": test} for test in tests]}
        case "static-deps":
            return static_deps(tests, params["changed_files"])
        case "fingerprint":
            return {"fingerprints": [{"file": f, "fingerprint": fingerprint(Path(f))} for f in params["files"]]}
        case "run-args":
            return {"result": {"runner_args": ["python3", "runner.py", *params["selected"]], "collection_path": None}}
        case "ingest":
            # Only the runner's own lines are results, so a test that did not run has none.
            lines = params["run_output"].splitlines()
            results = [json.loads(line) for line in lines if line.startswith('{"test_id": ')]
            return {"result": {"per_test_results": results, "runtime_edges": [], "external_inputs": []}}
    raise ValueError(f"unknown command: {command}")


if __name__ == "__main__":
    for line in sys.stdin:
        try:
            request = json.loads(line)
            reply = {"ok": True, **answer(request["command"], request.get("params") or {})}
        except (OSError, ValueError, KeyError, TypeError) as error:
            reply = {"ok": False, "error": str(error)}
        print(json.dumps(reply), flush=True)
