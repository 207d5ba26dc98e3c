"""Crawlmill beside its peers, stage by stage. docs/performance.md gives the method and the current figures."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import crawlmill
from benchmarks import datamap
from benchmarks.measure import CRAWLMILL, fresh, medians, run
from crawlmill.assets.fetch import fetch
from crawlmill.corpus.token_files import decode_index

PEER = [sys.executable, "-m", "benchmarks.peers"]
GPT2 = "hf://openai-community/gpt2/tokenizer.json"


class Bench:
    def __init__(self, options, scratch):
        self.options, self.scratch, self.out = options, scratch, scratch / "out"
        dumps = options.shared / "data/crawl/crawl-data"
        self.warcs = sorted(file for dump in options.dumps for file in (dumps / dump).rglob("*.warc.gz"))
        self.tiny_warc = options.shared / "data/commoncrawl-samples/CC-MAIN-2024-22/whirlwind.warc.gz"
        extracted = crawlmill.run(self.warcs, scratch, name="texts", recipe="starter", stages=["extract"])
        rows = [
            {"id": d["id"], "text": d["text"], "metadata": {"url": d["metadata"]["url"]}} for d in extracted.documents()
        ]
        self.texts, self.tiny_texts = scratch / "all/texts.jsonl", scratch / "one/texts.jsonl"
        for path, chosen in ((self.texts, rows), (self.tiny_texts, rows[:1])):
            path.parent.mkdir()
            path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in chosen))
        megabytes = sum(len(row["text"].encode()) for row in rows) / 1e6
        print(f"{', '.join(options.dumps)}: {len(rows):,} texts, {megabytes:.1f} MB\n")
        print("| Work | Crawlmill s | its start-up | Peer s | its start-up | Ratio |\n|---|---|---|---|---|---|")

    def ours(self, inputs, *arguments):
        return run([*CRAWLMILL, "run", *inputs, "--out", fresh(self.out), "--workers", 1, *arguments]).cpu

    def stage_seconds(self, stage):
        self.ours([self.texts], "--recipe", "starter", "--stages", stage)
        return crawlmill.Dataset(self.out / "local").status()["stages"][-1]["cpu_seconds"]

    def compare(self, work, ours, peer, ours_idle=lambda: 0, peer_idle=lambda: 0, as_cost=False):
        """Start-up is the same command on one document, and is taken off."""
        times = medians(
            {"ours": ours, "ours_idle": ours_idle, "peer": peer, "peer_idle": peer_idle}, self.options.repeats
        )
        mine, theirs = times["ours"] - times["ours_idle"], times["peer"] - times["peer_idle"]
        ratio = f"{mine / theirs:.2f}x the time" if as_cost else f"{theirs / mine:.1f}x faster"
        print(f"| {work} | {mine:.2f} | {times['ours_idle']:.2f} | {theirs:.2f} | {times['peer_idle']:.2f} | {ratio} |")

    def whole_run(self):
        self.compare(
            "Whole `starter` run; bare FastWARC + Resiliparse",
            lambda: self.ours(self.warcs, "--recipe", "starter"),
            lambda: run([*PEER, "bare_loop", *self.warcs]).cpu,
            lambda: self.ours([self.tiny_warc], "--recipe", "starter"),
            lambda: run([*PEER, "bare_loop", self.tiny_warc]).cpu,
            as_cost=True,
        )

    def filters(self):
        config = self.scratch / "chain.yaml"
        datamap.write_config(self.options.shared, config)
        settings = [part for override in datamap.overrides(self.options.shared) for part in ("--set", override)]

        def ours(texts):
            return lambda: self.ours([texts], "--stages", "filter", *settings)

        def peer(texts):
            return lambda: run(datamap.command(self.options.datamap, texts.parent, fresh(self.out), config)).cpu

        work = "Filter chain with language id, whole command; datamap-rs"
        self.compare(work, ours(self.texts), peer(self.texts), ours(self.tiny_texts), peer(self.tiny_texts))

    def library(self, work, stage, peer):
        self.compare(
            work,
            lambda: self.stage_seconds(stage),
            lambda: run([*PEER, peer, self.texts]).cpu,
            peer_idle=lambda: run([*PEER, peer, self.tiny_texts]).cpu + run([*PEER, "read_only", self.texts]).cpu,
        )

    def tokens(self):
        theirs, punkt = self.scratch / "dolma", self.scratch / "nltk"
        (punkt / "tokenizers/punkt/PY3").mkdir(parents=True)

        def peer(texts):
            command = [self.options.dolma, "tokens", "--documents", texts, "--destination", fresh(theirs)]
            command += ["--tokenizer.name_or_path", fetch(GPT2), "--tokenizer.eos_token_id", 50256]
            command += ["--tokenizer.pad_token_id", 50256, "--tokenizer.encode_special_tokens", "--dtype", "uint16"]
            return run([*command, "--processes", 1], {"NLTK_DATA": str(punkt)}).cpu

        work = "Tokenize stage; `dolma tokens`"
        self.compare(
            work,
            lambda: self.stage_seconds("tokenize"),
            lambda: peer(self.texts),
            peer_idle=lambda: peer(self.tiny_texts),
        )
        peer(self.texts)
        mine, dolmas = _ids_by_document(self.out / "local/releases"), _ids_by_document(theirs)
        same = sum(mine[name] == dolmas.get(name) for name in mine)
        return f"Same ids as `dolma tokens` for {same:,} of {len(mine):,} texts."

    def agreement(self):
        config, theirs = self.scratch / "text-rules.yaml", self.scratch / "datamap"
        names = datamap.write_config(self.options.shared, config, urls=False)
        subprocess.run(
            datamap.command(self.options.datamap, self.texts.parent, theirs, config), check=True, capture_output=True
        )
        expected = datamap.verdicts(theirs, names)
        settings = datamap.overrides(self.options.shared)
        url_steps = [key for key in crawlmill.load_recipe("dolma3", settings).filter.pipeline if key.startswith("url_")]
        settings += [f"filter.pipeline.{key}=null" for key in url_steps]
        dataset = crawlmill.run(self.texts, fresh(self.out), stages=["filter"], overrides=settings)
        reasons = {row["id"]: row["reason"].partition(":")[0] for row in dataset.dropped()}
        differing = [name for name, (reason, _) in expected.items() if reason != reasons.get(name)]
        edited = [row["id"] for row in dataset.documents() if expected[row["id"]][1] != row["text"]]
        return (
            f"Same decision and step as datamap-rs for {len(expected) - len(differing):,} of {len(expected):,} texts "
            f"(others: {differing}). Survivors with other text: {edited}."
        )


def _ids_by_document(folder):
    found = {}
    for path in folder.rglob("*.npy"):
        tokens = np.fromfile(path, np.uint16)
        rows = decode_index(path.with_suffix(".csv.gz").read_bytes())
        found |= {row.id: tokens[row.start : row.end].tobytes() for row in rows}
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=lambda path: Path(path).resolve(), default="../shared")
    parser.add_argument("--dumps", nargs="+", default=["CC-MAIN-2026-90", "CC-MAIN-2026-91"])
    parser.add_argument("--datamap", help="a release build of datamap-rs")
    parser.add_argument("--dolma", help="the dolma command, in an environment of its own")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        bench.whole_run()
        if options.datamap:
            bench.filters()
        bench.library("MinHash stage, text to clusters; rensa", "minhash", "rensa")
        bench.library("Substring stage; suffix array and LCP", "substring", "suffix_array")
        tokens = bench.tokens() if options.dolma else "`dolma tokens` was not run: give --dolma."
        print("", tokens, bench.agreement() if options.datamap else "datamap-rs was not run: give --datamap.", sep="\n")


if __name__ == "__main__":
    main()
