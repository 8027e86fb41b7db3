"""Runs the files that tamiz selected with unittest."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import traceback
import unittest
from types import ModuleType

import tamiz_cases
import tamiz_report as tamiz


def module_to_load(file: str) -> tuple[ModuleType, str]:
    """The file's module, or the first package above it that loads its own tests; and the folder that holds the top one."""
    folder, name = os.path.split(os.path.join(tamiz.ROOT, os.path.splitext(file)[0]))
    parts = [] if name == "__init__" else [name]
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        parts.insert(0, package)
    if folder not in sys.path:
        sys.path.insert(0, folder)
    # Files in different folders may share a name.
    known, top = getattr(sys.modules.get(parts[0]), "__file__", None), os.path.join(folder, parts[0])
    if known and tamiz.relative(known) not in (tamiz.relative(f"{top}.py"), tamiz.relative(f"{top}/__init__.py")):
        for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == parts[0]]:
            del sys.modules[loaded]
        sys.path.insert(0, folder)
    for length in range(1, len(parts) + 1):
        module = importlib.import_module(".".join(parts[:length]))
        if hasattr(module, "load_tests"):
            break
    return module, folder


def load(file: str, names: list[str], loaded: set[ModuleType]) -> unittest.TestSuite:
    module, folder = module_to_load(file)
    if module in loaded:
        return unittest.TestSuite()
    loaded.add(module)
    loader = unittest.TestLoader()
    loader.testNamePatterns = [name if "*" in name else f"*{name}*" for name in names] or None
    # This is the state in which discovery calls `load_tests`, which may discover the rest of its package.
    vars(loader).update(_top_level_dir=folder, _loading_packages={module.__name__})
    suite = loader.loadTestsFromModule(module, pattern="test*.py")
    tamiz_cases.assign(suite, tamiz.file_of(module))
    return suite


def run(files: list[str], options: argparse.Namespace, cases: list[str]) -> bool:
    """Returns whether all passed, and adds the ids of the cases to `cases`."""
    loaded: set[ModuleType] = set()
    passed = True
    for file in files:
        if options.failfast and not passed:
            break
        try:
            suite = load(file, options.k, loaded)
        except unittest.SkipTest:
            continue
        except (Exception, SystemExit):  # noqa: BLE001 - whatever an import raises is this file's failure
            tamiz.emit(id=file, outcome="failed", text=tamiz.shortened(traceback.format_exc()))
            passed = False
            continue
        cases.extend(map(tamiz_cases.id_of, tamiz_cases.flatten(suite)))
        passed &= unittest.TextTestRunner(failfast=options.failfast, buffer=options.buffer).run(suite).wasSuccessful()
    return passed


def run_recorded(options: argparse.Namespace, watcher: tamiz_cases.Watcher) -> bool:
    """Loads and runs each file in a fork. For the whole suite, a plain run after those gives the verdict."""
    import tamiz_isolate
    from tamiz_stretches import TESTS, Recorder

    recorder, passed, groups = Recorder(), True, tamiz_isolate.groups_of(tamiz.RUN)
    runs_again = tamiz.IS_WHOLE and len(groups) > 1
    for files in groups:
        status = tamiz_isolate.in_child(recorder.fork, only_records=runs_again)
        if status is None:
            recorder.begin(TESTS)
            cases: list[str] = []
            status = 0 if run(files, options, cases) else 1
            recorder.note_cases(cases, watcher.passed, has_failed=status != 0)
            recorder.write()
            tamiz_isolate.leave_child(status)
        passed &= status == 0
        if options.failfast and not passed:
            break
    recorder.stop()
    return run(tamiz.RUN, options, []) if runs_again else passed


def main() -> bool:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-k", action="append", default=[])
    parser.add_argument("-f", "--failfast", action="store_true")
    parser.add_argument("-b", "--buffer", action="store_true")
    options, _ = parser.parse_known_args()
    watcher = tamiz_cases.watch()
    # A package that loads its own tests may run any of the files, and coverage is kept in one process.
    can_record = not tamiz.MEASURES_COVERAGE and not any(file.endswith("__init__.py") for file in tamiz.RUN)
    passed = run_recorded(options, watcher) if tamiz.RECORDS and can_record else run(tamiz.RUN, options, [])
    if passed or not options.failfast:
        tamiz.emit(complete=True)
    return passed


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
