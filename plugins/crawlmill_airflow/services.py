"""Sets Airflow up for Crawlmill, and runs it on one machine without Docker."""

import base64
import contextlib
import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

from crawlmill.recipe.loading import as_yaml
from crawlmill_airflow.settings import POOL, Deployment

AIRFLOW = [sys.executable, "-m", "airflow"]
STOP_SECONDS = 15
BUNDLES = [{"name": "crawlmill", "classpath": "crawlmill_airflow.bundle.CrawlmillBundle", "kwargs": {}}]


def initialize(deployment: Deployment) -> None:
    """Migrate the database and make the pool that caps the fleet. Repeating it is harmless."""
    subprocess.run([*AIRFLOW, "db", "migrate"], check=True)
    pool = [POOL, str(deployment.fleet_size), "Crawlmill's workers", "--include-deferred"]
    subprocess.run([*AIRFLOW, "pools", "set", *pool], check=True)


def write_sample(deployment: Deployment) -> None:
    from crawlmill.sample.demo import sample_crawl, write_missing
    from crawlmill.storage import open_store
    from crawlmill_airflow.aws import hook

    for bucket in {uri.split("/")[2] for uri in (deployment.out, deployment.crawl_root) if uri.startswith("s3://")}:
        client = hook(deployment, "s3").conn
        if bucket not in [entry["Name"] for entry in client.list_buckets()["Buckets"]]:
            client.create_bucket(Bucket=bucket)
    write_missing(open_store(deployment.crawl_root), sample_crawl())


def _kept(path: Path, first: bytes) -> Path:
    """A file that only its owner can read, made once."""
    if not path.exists():
        path.touch(0o600)
        path.write_bytes(first)
    return path


def local_environment(home: Path, port: int) -> dict[str, str]:
    """Settings for an Airflow on SQLite that listens on loopback. The user's own variables win."""
    from crawlmill.sample.demo import DUMP

    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    _kept(home / "dumps.yaml", as_yaml({"dumps": [DUMP]}))
    sample = {"enabled": True, "executor": "process", "fleet_size": 1, "recipe": "starter", "dumps_file": "dumps.yaml"}
    sample |= {"out": str(home / "datasets"), "crawl_root": str(home / "crawl"), "poll_seconds": 5, "retry_seconds": 5}
    passwords = _kept(home / "passwords.json", json.dumps({"admin": secrets.token_urlsafe(18)}).encode())
    keys = {
        name: _kept(home / f"{name.lower()}.key", base64.urlsafe_b64encode(secrets.token_bytes(size))).read_text()
        for name, size in (("CORE__FERNET_KEY", 32), ("API_AUTH__JWT_SECRET", 64), ("API__SECRET_KEY", 32))
    }
    airflow = keys | {
        "API__BASE_URL": f"http://127.0.0.1:{port}",
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__LOAD_EXAMPLES": "false",
        "CORE__PARALLELISM": "4",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
        "CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin",
        "DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(BUNDLES),
    }
    defaults = {"CRAWLMILL_DEPLOYMENT": str(_kept(home / "deployment.yaml", as_yaml(sample)))}
    defaults |= {f"AIRFLOW__{name}": value for name, value in airflow.items()}
    return defaults | os.environ | {"AIRFLOW_HOME": str(home)}


def serve(home: Path, port: int) -> None:
    """Run Airflow's services until one ends or this process is told to."""
    # Not `airflow standalone`, whose log servers listen on every interface.
    services = {
        "api-server": ["--host", "127.0.0.1", "--port", str(port)],
        "scheduler": ["--skip-serve-logs"],
        "triggerer": ["--skip-serve-logs"],
        "dag-processor": [],
    }
    running: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for name, options in services.items():
            with (home / f"{name}.log").open("ab") as log:
                running[name] = subprocess.Popen([*AIRFLOW, name, *options], stdout=log, stderr=log)
        print(
            f"Airflow is starting at http://127.0.0.1:{port}. Log in as admin; {home}/passwords.json has the password.",
            flush=True,
        )
        while not (ended := [name for name, process in running.items() if process.poll() is not None]):
            time.sleep(1)
        sys.exit(f"Error: Airflow's {ended[0]} has stopped. See {home}/{ended[0]}.log.")
    finally:
        for process in running.values():
            process.terminate()
        for process in running.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            process.kill()  # The triggerer can hang if it is signalled twice, as Ctrl-C and this loop do.
