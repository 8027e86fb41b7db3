"""Starts the project's `manage.py`, so that its own settings and runner run the files that tamiz selected."""

from __future__ import annotations

import os
import runpy
import sys

import tamiz_cases
import tamiz_report as tamiz


def manage() -> None:
    sys.argv[0] = "manage.py"
    runpy.run_path(os.path.abspath("manage.py"), run_name="__main__")


if __name__ == "__main__":
    watcher = tamiz_cases.watch()
    try:
        if tamiz.RECORDS and tamiz.RUN and not tamiz.MEASURES_COVERAGE:
            import tamiz_django_record

            tamiz_django_record.record(manage, watcher)
        else:
            manage()
    finally:
        tamiz.emit(complete=watcher.has_run)
