"""Launches, watches and ends EC2 instances. They are found by their tags, never by an id that might have been lost."""

import math
import shlex
from datetime import timedelta
from pathlib import Path
from typing import Any

import jinja2
from botocore.exceptions import ClientError

from crawlmill.errors import CrawlmillError
from crawlmill_airflow.aws import hook
from crawlmill_airflow.history import now
from crawlmill_airflow.settings import Deployment, Workers

BOOT = Path(__file__).with_name("boot.sh")
TAG = "crawlmill:"
EXIT_LINE = "Worker exit status: "
ALIVE = ["pending", "running", "stopping", "stopped"]
GRACE_MINUTES = 10  # For booting, and for uploading the log after the work has timed out.
NO_CAPACITY = {
    "InsufficientInstanceCapacity",
    "InsufficientFreeAddressesInSubnet",
    "InstanceLimitExceeded",
    "MaxSpotInstanceCountExceeded",
    "SpotMaxPriceTooLow",
    "Unsupported",  # This zone lacks the instance type.
    "VcpuLimitExceeded",
}


class NoCapacity(CrawlmillError):
    """EC2 definitely launched nothing, and may do so later."""


def lifetime(workers: Workers) -> timedelta:
    return timedelta(minutes=math.ceil(workers.max_hours * 60) + GRACE_MINUTES)


def error_code(error: ClientError) -> str:
    return str(error.response["Error"].get("Code"))


class Ec2Fleet:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self.client = hook(deployment, "ec2").conn

    def ami(self) -> str:
        ami = self._deployment.ec2.ami
        return (
            str(hook(self._deployment, "ssm").conn.get_parameter(Name=ami)["Parameter"]["Value"]) if "/" in ami else ami
        )

    def user_data(self, arguments: list[str], log: str, workers: Workers) -> str:
        texts = {"region": self.client.meta.region_name, "image": self._deployment.image, "log": log}
        # In a shell script, Jinja's usual sign for a comment is an array's length.
        script: jinja2.Template = jinja2.Template(BOOT.read_text(), comment_start_string="{##")
        return script.render(
            {name: shlex.quote(text) for name, text in texts.items()},
            arguments=shlex.join(arguments),
            minutes=lifetime(workers) // timedelta(minutes=1),
            seconds=math.ceil(workers.max_hours * 3600),
            exit_line=EXIT_LINE,
        )

    def request(self, workers: Workers, tags: dict[str, str]) -> dict[str, Any]:
        """What every launch has in common. It holds no time, so that a repeated request is identical."""
        settings, minutes = self._deployment.ec2, lifetime(workers) // timedelta(minutes=1)
        tags = {"deployment": self._deployment.name, "lifetime-minutes": str(minutes)} | tags
        listed = [{"Key": TAG + name, "Value": value} for name, value in tags.items()]
        listed.append({"Key": "Name", "Value": f"{self._deployment.name} {tags.get('batch', '')}"})
        return {
            "ImageId": self.ami(),
            "InstanceType": workers.instance_type,
            "MinCount": 1,
            "MaxCount": 1,
            "SecurityGroupIds": settings.security_groups,
            "IamInstanceProfile": {"Name": settings.instance_profile},
            "InstanceInitiatedShutdownBehavior": "terminate",
            "MetadataOptions": {"HttpTokens": "required", "HttpPutResponseHopLimit": 2},  # The container is a hop away.
            "TagSpecifications": [{"ResourceType": kind, "Tags": listed} for kind in ("instance", "volume")],
        }

    def launch(
        self, token: str, user_data: str, workers: Workers, tags: dict[str, str], spot: bool
    ) -> tuple[str, bool]:
        """Try spot in each subnet, then on-demand. Return the instance's id and whether it is spot."""
        request, subnets = self.request(workers, tags) | {"UserData": user_data}, self._deployment.ec2.subnets
        first = sum(token.encode()) % len(subnets)  # Spreads a fleet over the zones.
        options = [
            (market, subnet) for market in [True] * spot + [False] for subnet in subnets[first:] + subnets[:first]
        ]
        refusals = set()
        for number, (is_spot, subnet) in enumerate(options):
            market = {"InstanceMarketOptions": {"MarketType": "spot", "SpotOptions": {"SpotInstanceType": "one-time"}}}
            try:
                reply = self.client.run_instances(
                    **request, **(market if is_spot else {}), SubnetId=subnet, ClientToken=f"{token}-{number}"
                )
                return reply["Instances"][0]["InstanceId"], is_spot
            except ClientError as error:
                refusals.add(error_code(error))
                if error_code(error) == "RequestLimitExceeded":
                    break
                if error_code(error) not in NO_CAPACITY:  # It may have launched, so trying elsewhere could make two.
                    raise
        raise NoCapacity(f"EC2 launched no {workers.instance_type}: {', '.join(sorted(refusals))}.")

    def instances(self, tags: dict[str, str], states: list[str] = ALIVE) -> list[dict[str, Any]]:
        """This deployment's instances that have all the tags."""
        tags = {"deployment": self._deployment.name} | tags
        filters = [{"Name": f"tag:{TAG}{name}", "Values": [value]} for name, value in tags.items()]
        pages = self.client.get_paginator("describe_instances").paginate(
            Filters=[*filters, {"Name": "instance-state-name", "Values": states}]
        )
        return list(pages.search("Reservations[].Instances[]"))

    def state(self, instance: str) -> tuple[str, str]:
        """An instance's state and the reason for it. A new one may be "unknown" for a while."""
        try:
            found = self.client.describe_instances(InstanceIds=[instance])["Reservations"]
        except ClientError as error:
            if error_code(error) != "InvalidInstanceID.NotFound":
                raise
            found = []
        described = found[0]["Instances"][0] if found else {"State": {"Name": "unknown"}}
        return described["State"]["Name"], described.get("StateReason", {}).get("Code", "")

    def terminate(self, instances: list[str]) -> list[str]:
        for instance in instances:  # One at a time, because one unknown id fails a whole call.
            try:
                self.client.terminate_instances(InstanceIds=[instance])
            except ClientError as error:
                if error_code(error) != "InvalidInstanceID.NotFound":
                    raise
        return instances

    def terminate_tagged(self, tags: dict[str, str]) -> list[str]:
        return self.terminate([instance["InstanceId"] for instance in self.instances(tags)])

    def terminate_overdue(self) -> list[str]:
        def is_overdue(instance: dict[str, Any]) -> bool:
            minutes = {tag["Key"]: tag["Value"] for tag in instance["Tags"]}.get(f"{TAG}lifetime-minutes", "")
            return bool(minutes.isdecimal() and now() > instance["LaunchTime"] + timedelta(minutes=int(minutes)))

        return self.terminate([instance["InstanceId"] for instance in self.instances({}) if is_overdue(instance)])
