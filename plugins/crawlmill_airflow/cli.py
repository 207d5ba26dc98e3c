"""The `crawlmill-airflow` command."""

import importlib.util
import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from crawlmill.cli.main import new_app, run_app

app = new_app("Set up, check and run Airflow for Crawlmill. CRAWLMILL_DEPLOYMENT names the deployment's settings.")


@app.command()
def init(
    sample: Annotated[bool, Option("--sample", help="Also write a small dump to the crawl root.")] = False,
) -> None:
    """Migrate Airflow's database and create the pool that caps the fleet."""
    from crawlmill_airflow import aws, services, settings

    services.initialize(settings.load_deployment())
    if sample:
        services.write_sample(aws.connected())


@app.command()
def preflight() -> None:
    """Check the deployment and say what is missing. Nothing is launched."""
    os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "server"  # Lets hooks read connections from Airflow's database.
    from crawlmill_airflow import aws
    from crawlmill_airflow.preflight import preflight

    problems = 0
    for name, problem in preflight(aws.connected()):
        print(f"MISSING  {name}: {problem}" if problem else f"ok       {name}")
        problems += bool(problem)
    sys.exit(problems > 0)


@app.command()
def local(
    home: Annotated[Path, Option(help="Holds Airflow's database, logs and settings.")] = Path("out/airflow"),
    port: int = 8080,
) -> None:
    """Run Airflow and its UI on this machine, without Docker, with a sample dump to trigger."""
    from crawlmill_airflow import services

    sample = "CRAWLMILL_DEPLOYMENT" not in os.environ
    os.environ.update(services.local_environment(home := home.absolute(), port))
    from crawlmill_airflow.settings import load_deployment

    init(sample and load_deployment().crawl_root == str(home / "crawl"))
    services.serve(home, port)


def main() -> None:
    if not importlib.util.find_spec("airflow"):
        sys.exit("Error: Airflow is not installed. Install crawlmill[airflow].")
    run_app(app)
