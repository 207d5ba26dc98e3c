"""Builds every image that the stack needs without a registry, from Debian's packages and this checkout."""

import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
BASE, POSTGRES, S3, AIRFLOW, WORKER = (
    f"crawlmill-test-{name}" for name in ("base", "postgres", "s3", "airflow", "worker")
)
# Debian's PostgreSQL, taking the two variables that the official image does.
POSTGRES_START = """set -e
export PATH=$PATH:$(echo /usr/lib/postgresql/*/bin) PGDATA=/var/lib/postgresql/data
if [ ! -f $PGDATA/PG_VERSION ]; then
  initdb --username=$POSTGRES_USER --pwfile=<(echo $POSTGRES_PASSWORD) --encoding=UTF8
  echo "host all all all scram-sha-256" >> $PGDATA/pg_hba.conf
  echo "create database $POSTGRES_USER" | postgres --single postgres
fi
exec postgres -c listen_addresses=* -c fsync=off
"""


def shell(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout


def exists(image):
    return bool(shell("docker", "images", "--quiet", image))


def _base():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "root")
        shell(
            "debootstrap",
            "--variant=minbase",
            "--include=python3,python3-venv,ca-certificates,postgresql",
            "bookworm",
            root,
        )
        # The build trusts whatever this machine does.
        shutil.copyfile(ssl.get_default_verify_paths().cafile, root / "etc/ssl/host.pem")
        (root / "etc/pip.conf").write_text("[global]\ncert = /etc/ssl/host.pem\ntimeout = 180\n")
        shell("tar", "-C", root, "-cf", f"{folder}/root.tar", ".")
        shell("docker", "import", f"{folder}/root.tar", BASE)


def _derived(image, lines, files):
    with tempfile.TemporaryDirectory() as folder:
        for name, data in (files | {"Dockerfile": "\n".join([f"FROM {BASE}", *lines]).encode()}).items():
            Path(folder, name).write_bytes(data)
            Path(folder, name).chmod(0o755)
        shell("docker", "build", "--tag", image, folder)


def build_all():
    if not exists(BASE):
        _base()
    lines = ["COPY start /", "USER postgres", "RUN mkdir -m 700 /var/lib/postgresql/data", 'CMD ["bash", "/start"]']
    _derived(POSTGRES, lines, {"start": POSTGRES_START.encode()})
    _derived(S3, ["COPY weed /usr/bin/"], {"weed": Path(shutil.which("weed")).read_bytes()})
    for target, image in (("worker", WORKER), ("airflow", AIRFLOW)):
        shell(
            "docker",
            "build",
            "--network=host",
            f"--build-arg=BASE_IMAGE={BASE}",
            "--target",
            target,
            "--tag",
            image,
            ROOT,
        )
