"""Gives moto's instances a life: runs each one's user-data, and ends it when that shuts down."""

import base64
import os
import shutil
import signal
import subprocess
import sys
import threading

from crawlmill_airflow.settings import POOL_DAG_PREFIX

# The script's PATH holds only these and the stand-ins, so it cannot reach this machine's disks or power.
REAL_TOOLS = ("awk", "mktemp", "timeout")
BASH = shutil.which("bash")
UPLOAD = """import sys, boto3
bucket, _, key = sys.argv[-1].removeprefix("s3://").partition("/")
boto3.client("s3").upload_file(sys.argv[-2], bucket, key)
"""


def boot(user_data, folder, docker, drives=2, environment={}):  # noqa: B006
    """Start user-data. `docker` is the shell line that stands for docker. Each call is noted in `folder`/calls."""
    tools = folder / "bin"
    tools.mkdir(parents=True)
    listing = "/dev/root Amazon Elastic Block Store\\n" + "".join(
        f"/dev/fake{n} Amazon EC2 NVMe Instance Storage\\n" for n in range(drives)
    )
    stand_ins = dict.fromkeys(("shutdown", "dnf", "mdadm", "mkfs.xfs", "mount", "systemctl"), "")
    stand_ins |= {
        "lsblk": f"printf '{listing}'",
        "docker": docker,
        "aws": f'exec {sys.executable} {folder}/upload.py "$@"',
    }
    for name, line in stand_ins.items():
        (tools / name).write_text(f'#!{BASH}\necho {name} "$@" >> {folder}/calls\n{line}\n')
        (tools / name).chmod(0o755)
    for name in REAL_TOOLS:
        (tools / name).symlink_to(shutil.which(name))
    (folder / "upload.py").write_text(UPLOAD)
    (folder / "user-data").write_text(user_data)
    environment = os.environ | environment | {"PATH": str(tools), "TMPDIR": str(folder)}
    return subprocess.Popen([BASH, folder / "user-data"], env=environment, start_new_session=True)


class Fleet:
    def __init__(self, ec2, folder, network, environment):
        self.ec2, self._folder, self._network, self._environment = ec2, folder, network, environment
        self.launched = []  # (instance, "step/first unit") in order.
        self.before_boot, self.after_boot = {}, {}  # By batch: a function of the instance, used once.
        self.most_alive, self.errors = 0, []
        self._scripts, self._stopping = {}, threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def alive(self, pools=False):
        """Each running instance's batch. A pool's run goes on beside the tests of dumps, which do not see it."""
        pages = self.ec2.describe_instances(Filters=[{"Name": "instance-state-name", "Values": ["pending", "running"]}])
        instances = (found for group in pages["Reservations"] for found in group["Instances"])
        tags = {i["InstanceId"]: {tag["Key"]: tag["Value"] for tag in i["Tags"]}["crawlmill:batch"] for i in instances}
        batches = {
            name: tag if tag.startswith(POOL_DAG_PREFIX) else tag.partition("/")[2] for name, tag in tags.items()
        }
        return {name: batch for name, batch in batches.items() if pools or not batch.startswith(POOL_DAG_PREFIX)}

    def stop(self):
        self._stopping.set()
        self._thread.join()
        for instance in list(self._scripts):
            self._pull_plug(instance)

    def _watch(self):
        while not self._stopping.wait(0.5):
            alive = self.alive(pools=True)
            self.most_alive = max(self.most_alive, len(alive))
            for instance in alive.keys() - dict(self.launched).keys():
                self.launched.append((instance, alive[instance]))
                threading.Thread(target=self._live, args=(instance, alive[instance]), daemon=True).start()
            for instance in self._scripts.keys() & dict(self.launched).keys() - self.alive(pools=True).keys():
                self._pull_plug(instance)

    def _live(self, instance, batch):
        try:
            self.before_boot.pop(batch, str)(instance)
            if instance not in self.alive(pools=True):
                return
            encoded = self.ec2.describe_instance_attribute(InstanceId=instance, Attribute="userData")["UserData"][
                "Value"
            ]
            # A real instance has a route to S3 and its role's keys. One core makes this one slow enough to kill.
            given = f"--name {instance} --network {self._network} --cpuset-cpus {min(os.sched_getaffinity(0))}"
            given += " -e AWS_ACCESS_KEY_ID -e AWS_SECRET_ACCESS_KEY -e AWS_EC2_METADATA_DISABLED"
            given += " -e AWS_ENDPOINT_URL=http://s3:8333 -e AWS_MAX_ATTEMPTS=2 -e CRAWLMILL_RETRY_SECONDS"
            docker, folder = f'exec {shutil.which("docker")} run {given} "${{@:2}}"', self._folder / instance
            self._scripts[instance] = script = boot(
                base64.b64decode(encoded).decode(), folder, docker, 2, self._environment
            )
            self.after_boot.pop(batch, str)(instance)
            script.wait()
            self._scripts.pop(instance, None)
            if (folder / "calls").read_text().endswith("shutdown -h now\n"):
                self.ec2.terminate_instances(InstanceIds=[instance])
        except Exception as error:
            self.errors.append(error)

    def _pull_plug(self, instance):
        if script := self._scripts.pop(instance, None):
            if script.poll() is None:
                os.killpg(script.pid, signal.SIGKILL)
            subprocess.run(["docker", "rm", "--force", instance], capture_output=True)
