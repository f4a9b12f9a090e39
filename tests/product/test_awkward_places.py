"""ewasim works from a read-only install with no home, in paths with spaces and accents."""

import os
import shutil
import subprocess
import sys

import pytest
from places import CHECKOUT


@pytest.mark.skipif(sys.platform != "linux", reason="it sets Linux permissions")
@pytest.mark.slow
def test_a_read_only_install_with_no_home_or_cache(tmp_path):
    site, work = tmp_path / "mes modules é", tmp_path / "études [1] à deux"
    unwanted = shutil.ignore_patterns("__pycache__")
    shutil.copytree(CHECKOUT / "simulator", site / "simulator", ignore=unwanted)
    work.mkdir()
    shutil.copy(CHECKOUT / "scenarios/stable.yaml", work / "très stable.yaml")
    # Root ignores permissions until it gives up that privilege.
    plain_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if plain_user and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv for this")
    installed = sorted([site, *site.rglob("*")])
    for path in installed:
        path.chmod(0o555)

    def ewasim(*arguments):
        done = subprocess.run(
            [*plain_user, sys.executable, "-m", "simulator", *arguments],
            cwd=work,
            env={"PATH": os.environ["PATH"], "HOME": site / "home", "PYTHONPATH": site},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "has a fixed point" in ewasim("run", "très stable.yaml", "--set", "run.replicates=2")
    (stored,) = work.glob("runs/très*")
    ewasim("export", stored, "--table", "summary", "--to", "résumé final.csv")
    assert "mean_share" in (work / "résumé final.csv").read_text("utf-8")
    assert list(stored.rglob("*.png"))
    assert sorted([site, *site.rglob("*")]) == installed
