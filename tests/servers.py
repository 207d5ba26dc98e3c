"""Real servers on loopback."""

import contextlib
import http.server
import os
import shutil
import socket
import subprocess
import sys
import threading
import time

from tests.helpers import require

BUCKET = "crawlmill-tests"


def free_ports(count):
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(condition, seconds, what):
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except Exception as error:
            last = error
        time.sleep(min(seconds / 300, 1))
    raise TimeoutError(f"waited {seconds} s for {what}") from last


@contextlib.contextmanager
def seaweedfs(folder):
    import boto3
    from botocore.config import Config

    require(shutil.which("weed"), "SeaweedFS (`weed`), the S3 server for tests, is not on PATH")
    names = [f"{server}.port{kind}" for server in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = ["weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=256", "-volume.max=40", "-s3", "-s3.port.iceberg=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log, cwd=folder) as server:
        try:
            client = boto3.client("s3", endpoint_url=endpoint, config=Config(retries={"total_max_attempts": 1}))
            wait_until(lambda: client.create_bucket(Bucket=BUCKET), 90, "SeaweedFS to start")
            wait_until(lambda: client.put_object(Bucket=BUCKET, Key="ready", Body=os.urandom(4096)), 90, "a volume")
            yield endpoint
        finally:
            server.kill()


class _Handler(http.server.BaseHTTPRequestHandler):
    """Serves `files`. While `script` lasts, each reply is its next item: a status, or ("cut", bytes to send)."""

    def do_GET(self):
        server = self.server
        with server.lock:
            server.requests.append((self.path, time.monotonic()))
            server.active += 1
            server.most_active = max(server.most_active, server.active)
            action = server.script.pop(0) if server.script else 200
        time.sleep(server.delay)
        with server.lock:
            server.active -= 1
        if self.path not in server.files or (isinstance(action, int) and action != 200):
            return self.send_error(action if self.path in server.files else 404)
        data = server.files[self.path]
        asked = server.ranges and self.headers.get("Range")
        first, _, last = (asked or "=0-").partition("=")[2].partition("-")
        start, size, data = int(first), len(data), data[: int(last) + 1 if last else None]
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{size}")
        self.send_header("Content-Length", str(len(data) - start))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(data[start : action[1] if isinstance(action, tuple) else None])

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def web_server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        vars(server).update(files={}, script=[], requests=[], active=0, most_active=0, delay=0, ranges=True)
        server.lock, server.url = threading.Lock(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def moto(address="127.0.0.1"):
    """A mock of EC2's API, with a network for workers. Yields the endpoint, a client and `ec2` settings."""
    import boto3

    endpoint = f"http://{address}:{(port := free_ports(1)[0])}"
    command = [sys.executable, "-m", "moto.server", "--host", address, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: socket.create_connection((address, port)).close() is None, 90, "moto")
            ec2 = boto3.client("ec2", endpoint_url=endpoint)
            boto3.client("iam", endpoint_url=endpoint).create_instance_profile(InstanceProfileName="worker")
            subnets = [subnet["SubnetId"] for subnet in ec2.describe_subnets()["Subnets"][:2]]
            group = ec2.create_security_group(GroupName="workers", Description="workers")["GroupId"]
            yield endpoint, ec2, {"subnets": subnets, "security_groups": [group], "instance_profile": "worker"}
        finally:
            server.kill()
