"""What runs in the processes that faults are aimed at. They are forked from one that has imported this."""

import os
import sys
import tempfile

import crawlmill.pipeline.local
import crawlmill.pipeline.verify
import crawlmill.storage.s3
from crawlmill.errors import CrawlmillError
from crawlmill.pipeline.batches import code_fingerprint, compile_kernels, run_batch
from tests.helpers import run_dump

FAILED_CLEARLY = 7
# Two shards and partitions, and bins so small that every step has units and spills.
SETTINGS = ["layout={shard_bytes: 60000, partitions: 2, bin_bytes: 40}", "partition.buckets=1", "mix.write_shards=true"]
compile_kernels()


def attempt(environment, work, *arguments):
    os.setsid()
    os.environ.update(environment)
    tempfile.tempdir = None
    try:
        work(*arguments)
    except (CrawlmillError, OSError):
        sys.exit(FAILED_CLEARLY)


def run(crawl, out):
    run_dump(crawl, out, *SETTINGS, workers=2)


def batch(pointer):
    run_batch(pointer, code_fingerprint(), workers=1)


def verify(dataset):
    opened = crawlmill.Dataset(dataset)
    if crawlmill.verify(opened, 2) or not opened.manifest():
        sys.exit(FAILED_CLEARLY)
