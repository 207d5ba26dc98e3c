"""What Airflow costs: parsing 120 DAGs, and a live scheduler with many mapped shards whose work is already done."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import yaml

import crawlmill
from crawlmill.sample.demo import DUMP
from tests.airflow_stack.api import Api
from tests.helpers import write_crawl
from tests.servers import free_ports, wait_until

PARSE = """
import time
from airflow.dag_processing.dagbag import DagBag
from crawlmill_airflow.bundle import CrawlmillBundle
started = time.perf_counter()
bag = DagBag(CrawlmillBundle(name="crawlmill").path)
print(f"{len(bag.dags)} DAGs parse in {time.perf_counter() - started:.1f} s.")
"""


def settings(home, dumps, **more):
    (home / "dumps.yaml").write_text(yaml.dump({"dumps": dumps}))
    given = {"enabled": True, "executor": "process", "recipe": "starter", "dumps_file": "dumps.yaml"}
    given |= {"out": str(home / "out"), "crawl_root": str(home / "crawl")}
    (home / "deployment.yaml").write_text(yaml.dump(given | more))
    return os.environ | {"CRAWLMILL_DEPLOYMENT": str(home / "deployment.yaml"), "AIRFLOW_HOME": str(home)}


def parse(home):
    environment = settings(home, [f"CC-MAIN-{2000 + number // 10}-{number % 10 + 1:02}" for number in range(120)])
    print(subprocess.check_output([sys.executable, "-c", PARSE], env=environment, text=True).splitlines()[-1])


def schedule(home, shards):
    write_crawl(home / "crawl", files=shards, pages=1)
    crawlmill.run(DUMP, home / "out", recipe="starter", crawl_root=home / "crawl", stages=["extract"])
    environment = settings(home, [DUMP], fleet_size=4, max_tasks=shards, steps={"extract.read": {"units_per_task": 1}})
    port = free_ports(1)[0]
    command = [Path(sys.executable).with_name("crawlmill-airflow"), "local", "--home", home, "--port", str(port)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as airflow:
        try:
            password = wait_until(lambda: json.loads((home / "passwords.json").read_text())["admin"], 60, "Airflow")
            api = Api(f"http://127.0.0.1:{port}", password)
            run = api.trigger(DUMP, "measured", overrides=["stages=extract"])
            tasks = f"{run}/taskInstances"
            wait_until(lambda: api("GET", f"{tasks}/extract.read_gate")["end_date"], 3600, "the shards")
            start, end = api("GET", f"{tasks}/plan")["end_date"], api("GET", f"{tasks}/extract.read_gate")["end_date"]
            first_tries = api("GET", f"{tasks}/extract.read/listMapped?state=success&try_number=1")["total_entries"]
        finally:
            airflow.terminate()
    seconds = (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
    print(
        f"{shards} mapped shards, {first_tries} done at the first try: {seconds:.0f} s, {seconds / shards:.2f} s each."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, default=500)
    shards = parser.parse_args().shards
    with tempfile.TemporaryDirectory() as scratch:
        parse(Path(scratch))
        if shards:
            schedule(Path(scratch), shards)


if __name__ == "__main__":
    main()
