"""The program's side of termverify.control/v1, for text input."""

import json
import sys
from collections.abc import Callable


def send(kind: str, payload: object) -> None:
    message = {"protocol": "termverify.control/v1", "kind": kind, "payload": payload}
    # Text mode can add a carriage return, which the protocol forbids.
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()


def serve(draw: Callable[[list[str]], list[str]]) -> None:
    """Shows the lines that `draw` makes of the inputs so far, until told to stop."""
    terminal = json.loads(sys.stdin.buffer.readline())["payload"]["config"]["terminal"]
    rows, columns = terminal["rows"], terminal["columns"]
    inputs: list[str] = []

    def observe() -> object:
        # A frame must have exactly one line for each row.
        lines = [line[:columns] for line in draw(inputs) + [""] * rows][:rows]
        ui = {"regions": [], "cursor": {"column": 0, "row": 0, "visible": False}}
        return {"state": None, "events": [], "ui": ui, "frame": {"lines": lines, "rows": rows, "columns": columns}}

    send("session.ready", {"observation": observe()})
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if message["kind"] == "input.stop":
            break
        inputs.append(message["payload"]["text"])
        send("observation", observe())
    send("run.finished", {"exit": {"kind": "code", "value": 0}})
