"""Many seeded runs of the fault suite, against SeaweedFS. It needs root, to mount a disk that can fill up."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import tests.conftest  # noqa: F401 - dummy AWS settings
from tests import servers
from tests.faults.proxy import proxy
from tests.faults.suite import Suite


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--runs", type=int, default=216)
    options = parser.parse_args()
    runs, stopped, stages, failures = Counter(), Counter(), set(), 0
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.seaweedfs(Path(folder)) as endpoint,
        proxy(endpoint) as between,
    ):
        os.environ["AWS_ENDPOINT_URL"] = endpoint
        suite = Suite(f"s3://{servers.BUCKET}/faults", between)
        for seed in range(options.first, options.first + options.runs):
            try:
                kind, step, code = suite.run(seed)
            except AssertionError as error:
                failures += 1
                print(f"Seed {seed} FAILED: {error}", flush=True)
                continue
            runs[kind] += 1
            stopped[kind] += bool(code)
            stages |= {step.stage} if kind == "kill" else set()
            print(f"Seed {seed}: {kind} at {step.name}, exit {code}", file=sys.stderr)
    for kind, count in runs.items():
        print(f"{kind}: {count} runs ended with the clean bytes; the fault stopped {stopped[kind]} of them.")
    print(f"Kills in: {', '.join(sorted(stages))}. Failures: {failures}.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
