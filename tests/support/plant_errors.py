"""Plant each error in a copy of the package, and show that `ewasim verify --quick` catches it.

Run it as `python tests/support/plant_errors.py`. Each copy compiles anew, which takes minutes.
"""

import collections
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from places import CHECKOUT

PACKAGE = CHECKOUT / "simulator"


class Error(NamedTuple):
    module: str
    right: str
    wrong: str

    @property
    def file(self):
        return self.module.replace(".", "/") + ".py"

    def planted(self):
        source = (PACKAGE / self.file).read_text("utf-8")
        assert source.count(self.right) == 1, f"{self.file} has changed: plant the error anew"
        return source.replace(self.right, self.wrong)


ERRORS = {
    "the old experience weight as divisor": Error(
        "learning.rules.ewa", "experience = 1.0 / aged", "experience = 1.0 / experience"
    ),
    "a missing own weight": Error(
        "games.round_costs",
        "alternatives.cost, alternatives.entry_cost)",
        "alternatives.cost, alternatives.cost)",
    ),
    # The second half of each random block repeats the first, in every engine alike.
    "correlated draws": Error(
        "learning.draws", "(c2 & _WORD) | (c3 << _HALF)", "(c0 & _WORD) | (c1 << _HALF)"
    ),
    "events one step late": Error("scenario.events", "State(step, ", "State(step + 1, "),
    "learning one step late": Error("engine.arrays.kernel", "now.round > 0:", "now.round > 1:"),
}


def failures(error, scratch):
    shutil.copytree(PACKAGE, scratch / "simulator", dirs_exist_ok=True)
    (scratch / "simulator" / error.file).write_text(error.planted(), "utf-8")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "simulator", "verify", "--quick", "--json", "--seed", "1"],
        cwd=scratch,
        env=os.environ | {"NUMBA_CACHE_DIR": str(scratch / "kernels")},
        capture_output=True,
        text=True,
    )
    assert done.stdout, done.stderr
    failed = collections.defaultdict(list)
    for check in json.loads(done.stdout)["checks"]:
        if not check["passed"]:
            failed[check["engine"]].append(check["check"])
    assert done.returncode == bool(failed)
    return failed


def main():
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, error in ERRORS.items():
            failed = failures(error, Path(scratch))
            missed += not failed
            print(f"{name}: {'caught' if failed else 'MISSED'}", flush=True)
            for engine, checks in failed.items():
                print(f"  {engine}: {'; '.join(checks)}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
