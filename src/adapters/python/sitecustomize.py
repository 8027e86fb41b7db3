"""Starts the recorder in each Python that a recorded test starts, then runs the `sitecustomize` that this one hides."""

import importlib.machinery
import importlib.util
import os
import sys

if sys.version_info >= (3, 8):  # noqa: UP036 - a test may start any Python
    import tamiz_record

    tamiz_record.watch_as_child()

_own_folder = os.path.dirname(os.path.abspath(__file__))
_others = [folder for folder in sys.path if os.path.abspath(folder) != _own_folder]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
if _hidden and _hidden.loader:
    sys.modules["sitecustomize"] = importlib.util.module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules["sitecustomize"])
