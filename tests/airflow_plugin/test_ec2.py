import asyncio
import json
import os
import time
from datetime import timedelta

import pytest
from airflow.sdk.exceptions import AirflowException, AirflowFailException, TaskDeferred
from botocore.exceptions import ClientError

from crawlmill.storage import read_uri
from crawlmill_airflow import operators
from crawlmill_airflow.fleets import ec2
from crawlmill_airflow.fleets.ec2 import Ec2Fleet
from crawlmill_airflow.history import Attempt, History, now
from crawlmill_airflow.preflight import preflight
from crawlmill_airflow.reaper import end_overdue_instances
from crawlmill_airflow.sensors import pointers
from crawlmill_airflow.settings import Workers
from crawlmill_airflow.triggers import InstanceTrigger
from tests.airflow_plugin.conftest import planned, task_context
from tests.airflow_stack.fleet import boot


@pytest.fixture
def shard(on_ec2):
    state = planned(on_ec2)
    return operators.BatchOperator(task_id="read", **pointers(state, "extract.read", on_ec2)[0]), state


def launch(shard, context=None):
    with pytest.raises(TaskDeferred) as deferred:
        shard[0].execute(context or task_context(shard[1]))
    return deferred.value


def alive(deployment):
    return [instance["InstanceId"] for instance in Ec2Fleet(deployment).instances({})]


@pytest.fixture
def refusals(monkeypatch):
    """Error codes for the coming launches, which moto cannot give by itself, and the requests made."""
    codes, requests, original = [], [], Ec2Fleet.__init__

    def intercept(params, **_):
        requests.append(dict(params))
        if codes:
            raise ClientError({"Error": {"Code": codes.pop(0)}}, "RunInstances")

    def watched(self, deployment):
        original(self, deployment)
        self.client.meta.events.register("provide-client-params.ec2.RunInstances", intercept)

    monkeypatch.setattr(Ec2Fleet, "__init__", watched)
    return codes, requests


def test_a_launch_is_tagged_locked_down_and_free_of_secrets(shard, refusals):
    context = task_context(shard[1])
    assert launch(shard, context).timeout
    launch(shard, context)
    first, repeated = refusals[1]
    assert first == repeated and len(first["ClientToken"]) <= 64
    assert (first["InstanceInitiatedShutdownBehavior"], first["MetadataOptions"]["HttpTokens"]) == (
        "terminate",
        "required",
    )
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in first["UserData"] and len(first["UserData"]) < 16_000
    assert {"crawlmill:deployment", "crawlmill:run", "crawlmill:batch"} < {
        tag["Key"] for tag in first["TagSpecifications"][0]["Tags"]
    }


def test_spot_is_tried_in_every_subnet_before_on_demand(shard, refusals, on_ec2):
    refusals[0].extend(["InsufficientInstanceCapacity", "MaxSpotInstanceCountExceeded", "Unsupported"])
    launch(shard)
    assert ["InstanceMarketOptions" in request for request in refusals[1]] == [True, True, False, False]
    assert {request["SubnetId"] for request in refusals[1][:2]} == set(on_ec2.ec2.subnets)
    assert len({request["ClientToken"] for request in refusals[1]}) == 4 and len(alive(on_ec2)) == 1


@pytest.mark.parametrize("codes", [["VcpuLimitExceeded"] * 4, ["RequestLimitExceeded"]])
def test_no_capacity_and_throttling_are_waited_out(codes, shard, refusals, on_ec2):
    refusals[0].extend(codes)
    waiting = launch(shard)
    assert (waiting.method_name, waiting.kwargs, alive(on_ec2)) == ("execute", {"waits": 1}, [])


def test_an_unclear_error_is_not_tried_in_another_subnet(shard, refusals):
    refusals[0].append("InternalError")
    with pytest.raises(ClientError):
        shard[0].execute(task_context(shard[1]))
    assert len(refusals[1]) == 1


def test_r25_a_failure_just_after_launching_leaves_no_instance(shard, on_ec2, monkeypatch):
    monkeypatch.setattr(History, "save_attempt", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        shard[0].execute(task_context(shard[1]))
    assert (len(Ec2Fleet(on_ec2).instances({}, ["terminated"])), alive(on_ec2)) == (1, [])


def test_r25_a_retry_ends_the_instance_whose_id_was_lost_and_gives_up_on_spot(shard, on_ec2, refusals):
    instances = [launch(shard).trigger.instance for _ in range(3)]
    assert alive(on_ec2) == instances[2:]
    assert ["InstanceMarketOptions" in request for request in refusals[1]] == [True, True, False]


def test_an_instance_that_vanishes_fails_its_task_with_the_reason(shard, on_ec2):
    deferred = launch(shard, context := task_context(shard[1]))
    asyncio.run(deferred.trigger.on_kill())
    event = asyncio.run(anext(InstanceTrigger(**deferred.trigger.serialize()[1]).run())).payload
    with pytest.raises(AirflowException, match=r"4 of 4 units are not done.*without a log \(Client\."):
        shard[0].instance_ended(context, event, **deferred.kwargs)


def test_the_trigger_is_patient_with_a_new_instance_but_keeps_its_deadline(shard):
    running, later = launch(shard).trigger.instance, time.time() + 999
    assert InstanceTrigger("i-0123456789abcdef0", time.time(), later, 1)._ending() is None
    assert InstanceTrigger("i-0123456789abcdef0", 0, later, 1)._ending() == "EC2 no longer knows the instance"
    assert InstanceTrigger(running, 0, later, 1)._ending() is None
    assert InstanceTrigger(running, 0, time.time(), 1)._ending() == "its lifetime ran out"


def test_the_reaper_ends_only_this_deployments_overdue_instances(on_ec2, monkeypatch):
    def start(deployment, hours):
        return Ec2Fleet(deployment).launch("token", "", Workers(max_hours=hours), {}, spot=False)[0]

    other = on_ec2.model_copy(update={"name": f"{on_ec2.name}-other"})
    overdue, young, foreign = start(on_ec2, 1), start(on_ec2, 3), start(other, 1)
    monkeypatch.setattr(ec2, "now", lambda: now() + timedelta(hours=2))
    assert end_overdue_instances() == [overdue]
    assert (alive(on_ec2), alive(other)) == ([young], [foreign])


@pytest.mark.parametrize(
    ("docker", "drives", "status"), [("true", 4, 0), ("exit 3", 1, 3), ("while :; do :; done", 1, 124), ("true", 0, 1)]
)
def test_user_data_always_uploads_its_log_and_shuts_down(docker, drives, status, on_ec2, tmp_path):
    hostile, log = f"$(echo > {tmp_path}/ran) 'a\"", f"{on_ec2.out}/it's a.log"
    script = Ec2Fleet(on_ec2).user_data(["work", hostile], log, Workers(max_hours=1 / 3600))
    boot(script, tmp_path, docker, drives).wait()
    calls = (tmp_path / "calls").read_text().splitlines()
    assert (calls[0], calls[-1]) == ("shutdown -h +11", "shutdown -h now")
    assert read_uri(log).decode().endswith(f"Worker exit status: {status}\n")
    assert any(call.startswith("mdadm") and "--raid-devices=4 /dev/fake0" in call for call in calls) == (drives == 4)
    assert any(call.endswith(hostile) for call in calls) == bool(drives) and not (tmp_path / "ran").exists()


def test_preflight_says_what_is_missing_and_launches_nothing(on_ec2, deploy, ec2_api):
    client = ec2_api[1]
    group = client.create_security_group(GroupName=on_ec2.name, Description="open")["GroupId"]
    client.authorize_security_group_ingress(
        GroupId=group, IpProtocol="tcp", FromPort=22, ToPort=22, CidrIp="10.0.0.0/8"
    )
    network = json.loads(on_ec2.ec2.model_dump_json()) | {"security_groups": [group]}
    found = dict(preflight(deploy(enabled=False, image="worker:latest", ec2=network)))
    assert [name for name, problem in found.items() if not problem] == [
        "output",
        "recipe and assets",
        "launch",
        "prices",
    ]
    assert "enabled: true" in found["settings"] and "lets traffic in" in found["security groups"]
    assert "crawlmill-airflow init" in found["pool"] and "CC-MAIN-2025-47" in found["crawl"]
    assert alive(on_ec2) == []


def test_a_run_launches_nothing_past_its_spending_cap(shard, on_ec2, deploy):
    deploy(max_dollars=10, prices={"i4i.4xlarge": 4})
    history = History(shard[1].store.uri, "manual")

    def ran(step, hours, **more):
        started, priced = now() - timedelta(hours=hours), {"instance_type": "i4i.4xlarge", "hourly_price": 4}
        history.save_attempt(Attempt(id="a", step=step, start=9, end=10, label="", started=started, **priced, **more))

    ran("exact.pick", 2, ended=now(), outcome="success")
    history.close_step("exact.pick")
    launch(shard)
    ran("extract.read", 0.5)  # Still running.
    with pytest.raises(AirflowFailException, match=r"spent \$10\.0\d and its cap is \$10\.00"):
        launch(shard)
    assert alive(on_ec2) == [] and "cap is $10.00" in history.attempts("extract.read", 0)[-1].cause


def test_a_cap_is_not_kept_by_counting_unpriced_instances_as_free(shard, on_ec2, deploy):
    deploy(max_dollars=10, steps={"mix": {"instance_type": "i7i.large"}})
    with pytest.raises(AirflowFailException, match=r"`prices` lacks i7i\.large"):
        launch(shard)
    assert alive(on_ec2) == []
