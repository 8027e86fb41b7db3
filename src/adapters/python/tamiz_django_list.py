"""Reports the files that `manage.py test` would load, without importing them or making a database."""

from __future__ import annotations

import importlib
import sys
import unittest
from typing import Any

import tamiz_cases
import tamiz_django
import tamiz_report as tamiz

utils: Any = importlib.import_module("django.test.utils")
loader: Any = unittest.TestLoader
get_runner, match_path = utils.get_runner, loader._match_path


def note_match(self: unittest.TestLoader, name: str, path: str, pattern: str) -> bool:
    if match_path(self, name, path, pattern):
        tamiz.emit(file=tamiz.relative(path))
    return False


def get_listing_runner(*args: Any, **named: Any) -> type:
    runner = get_runner(*args, **named)
    if not hasattr(runner, "build_suite"):
        sys.exit(0)

    def build_suite(self: object, *args: Any, **named: Any) -> None:
        # These cases come from packages, from labels, or from the runner itself.
        cases = list(tamiz_cases.flatten(runner.build_suite(self, *args, **named)))
        # A package that does not load hides the files in it.
        if any(type(case).__name__ == "_FailedTest" for case in cases):
            sys.exit("error: a package of tests cannot be imported")
        for file in set(map(tamiz_cases.file_of, cases)):
            tamiz.emit(file=file, collector="unittest")
        tamiz.emit(loads=[tamiz.file_of(module) for module in list(sys.modules.values())])
        sys.exit(0)

    return type(runner.__name__, (runner,), {"build_suite": build_suite})


if __name__ == "__main__":
    utils.get_runner, loader._match_path = get_listing_runner, note_match
    tamiz_cases.watch()
    tamiz_django.manage()
