import json
import types
import uuid

import pytest
import yaml

from crawlmill import load_recipe
from crawlmill.pipeline.batches import store_plan
from crawlmill.pipeline.planning import make_plan, pin_assets
from crawlmill.sample.demo import DUMP
from crawlmill.sources.listing import list_inputs
from crawlmill.storage import open_store, s3
from crawlmill_airflow.settings import load_deployment
from tests import servers
from tests.helpers import write_crawl


@pytest.fixture
def deploy(tmp_path, monkeypatch):
    """Writes the deployment's settings; each call changes some."""
    settings = {"enabled": True, "executor": "process", "out": str(tmp_path / "out"), "recipe": "starter"}
    monkeypatch.setenv("CRAWLMILL_DEPLOYMENT", str(tmp_path / "deployment.yaml"))
    monkeypatch.setattr(s3, "_make_session", s3._make_session)

    def write(**changes):
        settings.update(changes)
        (tmp_path / "deployment.yaml").write_text(yaml.dump(settings))
        return load_deployment()

    yield write
    s3._client.cache_clear()


@pytest.fixture(scope="session")
def ec2_api():
    with servers.moto() as running:
        yield running


@pytest.fixture
def on_ec2(deploy, ec2_api, bucket, monkeypatch):
    endpoint, _, network = ec2_api
    mocked = {"service_config": {service: {"endpoint_url": endpoint} for service in ("ec2", "ssm")}}
    monkeypatch.setenv("AIRFLOW_CONN_AWS_DEFAULT", json.dumps({"conn_type": "aws", "extra": mocked}))
    places = {"out": f"{bucket}/out", "crawl_root": write_crawl(f"{bucket}/crawl", pages=5)}
    return deploy(executor="ec2", name=uuid.uuid4().hex, image="worker@sha256:0", ec2=network, **places)


def planned(deployment):
    recipe = load_recipe("starter", stages=["exact"])
    plan = make_plan(recipe, pin_assets(recipe), list_inputs([DUMP], deployment.crawl_root))
    return store_plan(open_store(deployment.dataset(DUMP)), plan)


def task_context(state):
    """What Airflow gives one attempt at a task."""
    attempt = types.SimpleNamespace(id=uuid.uuid4(), xcom_pull=lambda **_: [state.store.uri, state.plan_id])
    return {"run_id": "manual", "ti": attempt}
