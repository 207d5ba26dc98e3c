"""Airflow's REST API, as an operator would use it."""

import requests

from tests.servers import wait_until


class Api:
    def __init__(self, url, password):
        self.url, self.password = url, password
        login = {"username": "admin", "password": password}
        reply = wait_until(
            lambda: requests.post(f"{url}/auth/token", json=login, timeout=30).json()["access_token"], 240, "Airflow"
        )
        self.headers = {"Authorization": f"Bearer {reply}"}

    def __call__(self, method, path, **body):
        reply = requests.request(
            method, f"{self.url}/api/v2/{path}", json=body or None, headers=self.headers, timeout=60
        )
        assert reply.ok, (path, reply.text)
        return reply.json()

    def page(self, path):
        return requests.get(path if "://" in path else f"{self.url}{path}", headers=self.headers, timeout=60)

    def trigger(self, dump, run_id, **params):
        wait_until(lambda: self("GET", f"dags/crawlmill_{dump}"), 240, f"the DAG of {dump}")
        self("POST", f"dags/crawlmill_{dump}/dagRuns", dag_run_id=run_id, logical_date=None, conf=params)
        return f"dags/crawlmill_{dump}/dagRuns/{run_id}"

    def tasks(self, run, state):
        return self("GET", f"{run}/taskInstances?state={state}")["task_instances"]

    def outcome(self, run, seconds=900):
        return wait_until(lambda: (state := self("GET", run)["state"]) in ("success", "failed") and state, seconds, run)

    def log(self, run, task_id, map_index=-1):
        mapped = f"/{map_index}" * (map_index >= 0)
        tries = self("GET", f"{run}/taskInstances/{task_id}{mapped}")["try_number"]
        return str(self("GET", f"{run}/taskInstances/{task_id}/logs/{tries}?map_index={map_index}")["content"])
