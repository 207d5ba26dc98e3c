import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = "import crawlmill; print(crawlmill.__file__, crawlmill.verify(crawlmill.demo()))"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "CRAWLMILL_CACHE": str(tmp_path / "cache")}
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert shown == f"{tmp_path}/site/crawlmill/__init__.py []\n"
