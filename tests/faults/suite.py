"""Seeded faults against a real S3 server. `python -m benchmarks.faults` runs many; the tests run one of each kind."""

import contextlib
import multiprocessing
import os
import random
import signal
import subprocess
import tempfile
from pathlib import Path

import crawlmill
from crawlmill.pipeline.batches import Batch
from crawlmill.sample.demo import DUMP
from crawlmill.storage import open_store
from tests.faults import attempts
from tests.faults.attempts import FAILED_CLEARLY
from tests.faults.proxy import flipped
from tests.helpers import release_files, write_crawl

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([attempts.__name__])
KINDS = ["kill", "busy", "cut", "full_store", "full_disk", "flip", "flip_in_transit", "delete", "twice"]


class Suite:
    def __init__(self, bucket, proxy):
        self.bucket, self.proxy = bucket, proxy
        self.crawl = write_crawl(f"{bucket}/crawl", files=2, pages=25)
        assert self.finish(self.start(attempts.run, self.crawl, f"{bucket}/clean")) == 0
        self.clean = crawlmill.Dataset(f"{bucket}/clean/{DUMP}")
        self.clean_files = release_files(self.clean)
        self.steps = [step for step in self.clean.state.plan.steps if self.clean.state.unit_count(step)]

    def start(self, work, *arguments, **environment):
        aws = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        (process := PROCESSES.Process(target=attempts.attempt, args=(aws | environment, work, *arguments))).start()
        return process

    def finish(self, process):
        process.join(120)
        assert process.exitcode in (0, FAILED_CLEARLY, -signal.SIGKILL), f"it hung or crashed: {process.exitcode}"
        return process.exitcode

    def run(self, seed):
        """One run with a fault, and one more without. Returns the kind, the step aimed at and the first exit code."""
        trial = _Trial(self, seed)
        kind = KINDS[seed % len(KINDS)]
        with trial.cleanup:
            code = getattr(trial, kind)()
            assert trial.struck, "the fault never happened"
            if self.finish(self.start(attempts.verify, trial.dataset)) == 0:
                assert release_files(crawlmill.Dataset(trial.dataset)) == self.clean_files, "damage was taken for good"
            assert self.finish(self.start(attempts.run, self.crawl, trial.out)) == 0, "the rerun failed"
            assert release_files(crawlmill.Dataset(trial.dataset)) == self.clean_files
            assert self.finish(self.start(attempts.verify, trial.dataset)) == 0
        return kind, trial.step, code


class _Trial:
    def __init__(self, suite, seed):
        self.suite, self.rng, self.struck = suite, random.Random(seed), False
        self.out, self.cleanup = f"{suite.bucket}/{seed}", contextlib.ExitStack()
        # Each kind goes through the stages in turn.
        stages = list(dict.fromkeys(step.stage for step in suite.steps))
        stage = stages[(seed // len(KINDS) + seed) % len(stages)]
        self.step = self.rng.choice([step for step in suite.steps if step.stage == stage])

    @property
    def dataset(self):
        return f"{self.out}/{DUMP}"

    def run_with(self, fault, lasting=1):
        """Run through the proxy. From a random request in the chosen step on, `fault` decides until it has struck."""
        countdown, left, reached = self.rng.randrange(4), lasting, False

        def decide(method, path):
            nonlocal countdown, left, reached
            reached |= f"/work/{self.step.name}/" in path
            countdown -= reached
            if countdown >= 0 or not left or not (fate := fault(method, path)):
                return None
            self.struck, left = True, left - 1
            return None if fate is True else fate

        self.suite.proxy.decide = decide
        through = {"AWS_ENDPOINT_URL": self.suite.proxy.url, "AWS_MAX_ATTEMPTS": "2"}
        self.process = self.suite.start(attempts.run, self.suite.crawl, self.out, **through)
        code = self.suite.finish(self.process)
        self.suite.proxy.decide = lambda method, path: None
        return code

    def kill(self):
        """The whole run or, one time in three, just its workers."""

        def fault(method, path):
            workers = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
            for victim in map(int, workers) if workers and self.rng.random() < 1 / 3 else [-self.process.pid]:
                os.kill(victim, signal.SIGKILL)
            return self.rng.choice([True, "cut request"])

        return self.run_with(fault)

    def busy(self):
        # The lock's own requests are spared: one that is not let go takes two minutes to expire.
        return self.run_with(lambda method, path: ".lock" not in path and 503, self.rng.choice([1, 3, 1000]))

    def cut(self):
        fates = ["cut request", "cut reply", "lose reply"]
        return self.run_with(
            lambda method, path: ".lock" not in path and self.rng.choice(fates), self.rng.choice([1, 4, 12])
        )

    def full_store(self):
        return self.run_with(lambda method, path: method == "PUT" and 507, 1000)

    def full_disk(self):
        """A real file system fills up: the one for temporary files, or one that holds the dataset."""
        disk = self.cleanup.enter_context(tempfile.TemporaryDirectory())
        environment, size = {"TMPDIR": disk}, 4096 * self.rng.randint(1, 4)
        if self.rng.random() < 2 / 3:
            self.out, environment = disk, {}
            size = self.rng.randint(4096, sum(self.suite.clean.state.store.sizes("work").values()))
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk], check=True)
        self.cleanup.callback(subprocess.run, ["umount", disk], check=True)
        code = self.suite.finish(self.suite.start(attempts.run, self.suite.crawl, self.out, **environment))
        self.struck = code == FAILED_CLEARLY
        subprocess.run(["mount", "-o", "remount,size=100M", disk], check=True)
        return code

    def harm_a_file(self, harm):
        """Any stored file, most often a recent one, while the run goes on or after it has ended."""
        store = open_store(self.dataset)

        def fault(*_, folders=("",)):
            sizes = {path: size for folder in folders for path, size in store.sizes(folder).items()}
            if paths := sorted(path for path, size in sizes.items() if size and path != ".lock"):
                harm(store, self.rng.choice(paths))
            return bool(paths)

        if (choice := self.rng.random()) < 0.5:
            return self.run_with(lambda *_: fault(folders=[f"work/{self.step.name}"]))
        if choice < 0.7:
            return self.run_with(lambda method, path: method == "PUT" and fault())
        code = self.run_with(lambda *_: None)
        self.struck = fault(folders=[self.rng.choice(["", "releases", "plans"])])
        return code

    def flip(self):
        def harm(store, path):
            store.write(path, [flipped(data := store.read(path), self.rng.randrange(len(data)))])

        return self.harm_a_file(harm)

    def delete(self):
        return self.harm_a_file(lambda store, path: store.delete(path))

    def flip_in_transit(self):
        def is_stored_file(method, path):
            return method == "GET" and not any(part in path for part in ("?", "marker.json", "release.json", ".lock"))

        return self.run_with(lambda method, path: is_stored_file(method, path) and "flip")

    def twice(self):
        """Two more attempts at a step's units, as from workers that a scheduler has lost track of."""
        state, rivals = self.suite.clean.state, []
        pointer = Batch(self.dataset, state.plan_id, self.step.name, 0, state.unit_count(self.step))

        def fault(method, path):
            if method == "PUT":  # The run's own attempt is held here, with its marker still to write.
                rivals.extend(self.suite.start(attempts.batch, pointer) for _ in range(2))
                rivals[0].join(self.rng.random() / 2)
            return rivals and True

        code = self.run_with(fault)
        for rival in rivals:
            self.suite.finish(rival)
        return code
