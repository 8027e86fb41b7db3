"""A pytest plugin that measures the run with coverage.py, and writes LCOV."""

import os

import coverage

FOLDER = os.path.dirname(os.path.abspath(__file__))
# The project's own settings still say what to leave out.
measurer = coverage.Coverage(data_file=None, branch=True, source=[os.getcwd()])
measurer.set_option("report:ignore_errors", True)
measurer.start()


def pytest_unconfigure() -> None:
    measurer.stop()
    measurer.lcov_report(outfile=f"{FOLDER}/tamiz-coverage/{os.getpid()}.lcov")
