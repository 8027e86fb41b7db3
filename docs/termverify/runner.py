"""Runs the named tests through termverify, and prints one JSON result a line."""

import json
import sys
import tempfile
import tomllib
from pathlib import Path

import termverify as tv
from termverify.cooperation import CooperationConstraintPorts
from termverify.jsonl import JsonlAdapter, JsonlBinding

NOW = tv.ManualTime(0)
CONFIGURATION = tv.RunConfiguration(
    seed=0,
    clock=tv.ClockConfiguration(initial_ms=0),
    locale="en-US",
    timezone="UTC",
    terminal=tv.TerminalConfiguration(columns=40, rows=5, capabilities=()),
    filesystem=tv.FilesystemConfiguration("scratch"),
    network=tv.NetworkConfiguration.deny(),
)


def last_screen(program: Path, inputs: list[tv.TextInput], scratch: str) -> str:
    """Gives the inputs to the program, stops it, and returns what it showed last."""
    session = JsonlAdapter(
        # Cached bytecode could hide an edit made within the same second.
        [sys.executable, "-B", str(program.resolve(strict=True))],
        binding=JsonlBinding(),
        abort_deadline_ms=10_000,
        constraint_ports=CooperationConstraintPorts({"scratch": scratch}),
    )
    start = session.start("test", CONFIGURATION)
    if not isinstance(start, tv.Started):
        reason = start.result.outcome if isinstance(start, tv.StartTerminated) else start
        raise ChildProcessError(f"{program} did not start: {getattr(reason, 'failure', reason)}")
    frame = start.observation.frame
    for text in inputs:
        step = session.dispatch(text)
        if isinstance(step, tv.TerminalResult):
            raise ChildProcessError(f"{program} ended at the input {text.text!r}: {step.outcome}")
        frame = step.observation.frame
    outcome = session.stop(tv.Stop(NOW)).outcome
    if outcome != tv.RunFinished.code(0):
        raise ChildProcessError(f"{program} did not stop cleanly: {outcome}")
    if frame is None:
        raise ChildProcessError(f"{program} showed no screen")
    return "\n".join(frame.lines).rstrip("\n")


def failure(test: str) -> str | None:
    """Returns why the test fails, or None if it passes."""
    try:
        script = tomllib.loads(Path(test).read_text("utf-8"))
        expected = script["screen"].rstrip("\n")
        inputs = [tv.TextInput(NOW, text) for text in script["inputs"]]
        with tempfile.TemporaryDirectory() as scratch:
            actual = last_screen(Path(script["program"]), inputs, scratch)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        return f"{type(error).__name__}: {error}"
    return None if actual == expected else f"expected screen:\n{expected}\nactual screen:\n{actual}"


if __name__ == "__main__":
    status = 0
    for test in sys.argv[1:]:
        error_text = failure(test)
        result = {"test_id": test, "outcome": "failed" if error_text else "passed", "error_text": error_text}
        print(json.dumps(result), flush=True)
        if error_text:
            status = 1
    sys.exit(status)
