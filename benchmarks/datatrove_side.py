"""Runs datatrove's filters and MinHash in its own environment: `PYTHON datatrove_side.py TEXTS.jsonl`. Prints JSON."""

import json
import sys
import tempfile
import time

from datatrove.data import Document
from datatrove.pipeline import dedup, filters

rows = [json.loads(line) for line in open(sys.argv[1], "rb")]  # noqa: SIM115
found = {}


def documents():
    return [Document(row["text"], row["id"]) for row in rows]


for name, rule in {
    "c4_quality_filter": filters.C4QualityFilter(),
    "gopher_quality_filter": filters.GopherQualityFilter(),
    "gopher_repetition_filter": filters.GopherRepetitionFilter(),
    "fineweb_quality_filter": filters.FineWebQualityFilter(),
}.items():
    rule.filter(Document("A first call loads the tokenizer. " * 20, "0"))
    given, started = documents(), time.process_time()
    verdicts = [rule.filter(document) for document in given]
    reasons = [None if verdict is True else verdict[1] for verdict in verdicts]
    found[name] = {"cpu": time.process_time() - started, "reasons": reasons, "texts": [d.text for d in given]}

with tempfile.TemporaryDirectory() as folder:
    given, started = documents(), time.process_time()
    dedup.MinhashDedupSignature(f"{folder}/signed").run(iter(given))
    for band in range(14):
        dedup.MinhashDedupBuckets(f"{folder}/signed", f"{folder}/pairs").run(None, band, 14)
    dedup.MinhashDedupCluster(f"{folder}/pairs", f"{folder}/removed").run(None)
    cpu = time.process_time() - started
    kept = [document.id for document in dedup.MinhashDedupFilter(f"{folder}/removed").run(iter(given))]
    found["minhash"] = {"cpu": cpu, "kept": len(kept)}
json.dump(found, sys.stdout)
