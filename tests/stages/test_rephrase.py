"""The server here is scripted, to give faults on demand. benchmarks/rephrase.py uses a real model."""

import http.server
import json
import threading
import time

import pytest

import crawlmill
from crawlmill.errors import CrawlmillError
from crawlmill.recipe.schema import Rephrase
from crawlmill.stages.rephrase.checks import flaw
from crawlmill.stages.rephrase.prompts import PROMPTS
from crawlmill.stages.rephrase.server import Reply
from tests.helpers import SPREAD, noise, release_files, release_folder, run_texts

PASSAGE = "The bridge at Arden closed in 1,931 after the river rose, and the town built a new one."


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        message = request["messages"][0]["content"]
        with server.lock:
            server.active += 1
            server.most_active = max(server.most_active, server.active)
            status = server.status(len(server.answered)) if message.startswith("Passage") else 200
            server.answered += [message] * (status == 200 and message.startswith("Passage"))
            server.keys.add(self.headers["Authorization"])
        time.sleep(0.005)
        passage = "".join(message.split("\n\n")[1:2])
        choice = {
            "message": {"content": f"{passage} again"},
            "finish_reason": "length" if "endless" in passage else "stop",
        }
        with server.lock:
            server.active -= 1
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        vars(running).update(
            lock=threading.Lock(), active=0, most_active=0, answered=[], keys=set(), status=lambda _: 200
        )
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        yield running
        running.shutdown()


def run(server, folder, *more):
    texts = ["endless words"] + [noise(number, 100 + number) for number in range(1, 60)]
    styles = "{low: [paraphrase], high: [questions, facts]}"
    settings = [
        "classifiers.length={kind: length}",
        "classify={quality: length}",
        "partition={buckets: 3, tiers: {low: 0, middle: 1, high: 2}}",
    ]
    settings += [f"rephrase={{server: 'http://127.0.0.1:{server.server_port}/v1', concurrency: 3, styles: {styles}}}"]
    return run_texts(
        texts, folder, "classify,partition,rephrase,tokenize,mix", *settings, "mix={curve: flat, throwaway: 0}", *more
    )


def test_tiers_get_their_styles_and_synthetic_text_is_marked_counted_and_capped(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not named by the recipe")
    dataset = run(server, tmp_path, *SPREAD)
    made = {d["id"]: d for d in dataset.documents() if d["source"] == "synthetic"}
    assert set(made) == {f"{n}~paraphrase-0" for n in range(1, 20)} | {
        f"{n}~{s}-0" for n in range(40, 60) for s in ("questions", "facts")
    }
    assert all(d["metadata"]["synthetic"]["parent"] == name.partition("~")[0] for name, d in made.items())
    assert [(row["id"], row["stage"], row["reason"]) for row in dataset.dropped()] == [
        ("0~paraphrase-0", "rephrase", "cut_off")
    ]
    stage = next(stage for stage in dataset.status()["stages"] if stage["name"] == "rephrase")
    assert (stage["docs_in"], stage["added"], stage["docs_out"], server.most_active, server.keys) == (
        60,
        60,
        119,
        3,
        {None},
    )
    mix = json.loads((release_folder(dataset) / "mix/mix.json").read_text())
    assert 0.13 < mix["topics"]["synthetic"]["delivered"] / mix["delivered"] <= 0.15

    crawlmill.gc(dataset, delete=True)
    pooled = crawlmill.pool(dataset, tmp_path, name="pool", stages=["classify", "partition"])
    assert {d["id"] for d in pooled.documents() if d["metadata"]["topic"] == "synthetic"} == set(made)
    assert crawlmill.verify(dataset) == crawlmill.verify(pooled) == []


def test_no_reply_is_paid_for_twice(server, tmp_path):
    hiccups = [429, 503, 500]
    server.status = lambda answered: hiccups.pop() if hiccups else 200 if answered < 25 else 503
    with pytest.raises(CrawlmillError, match=r"HTTP status 503\. The replies so far are kept"):
        run(server, tmp_path)
    server.status = lambda _: 200
    resumed = release_files(run(server, tmp_path), data_only=True)
    assert release_files(run(server, tmp_path, *SPREAD, "rephrase.min_overlap=0.2"), data_only=True) == resumed
    assert len(server.answered) == len(set(server.answered)) == 60


def test_a_key_is_sent_only_if_named_and_is_not_stored(server, tmp_path, monkeypatch):
    with pytest.raises(CrawlmillError, match="names MY_KEY, which holds no key"):
        run(server, tmp_path, "rephrase.api_key_variable=MY_KEY")
    monkeypatch.setenv("MY_KEY", "secret-value")
    run(server, tmp_path, "rephrase.api_key_variable=MY_KEY", "rephrase.share=0.3")
    assert server.keys == {"Bearer secret-value"} and 5 < len(server.answered) < 35
    assert not any(b"secret-value" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("After the river rose in 1931, the bridge at Arden closed. Later the town built a new one.", None),
        ("1. Question: What closed after the river rose?\nAnswer: The bridge at Arden.", None),
        ("The bridge at Arden closed in 1932 after the river rose.", "new_numbers"),
        ("The bridge at Arden closed after the river Thames rose.", "new_names"),
        ("Cats sleep for most of the day, and hunt at night.", "drifted"),
        ("the river rose " * 9, "repetitive"),
        ("Here is the revised passage: the bridge at Arden closed.", "mentions_the_prompt"),
        ("...", "empty_reply"),
    ],
)
def test_a_reply_that_strays_is_rejected(text, reason):
    assert flaw(PASSAGE, Reply(text, "stop"), Rephrase()) == reason


def test_a_long_text_is_asked_about_in_whole_sentences():
    passages = list(PROMPTS["paraphrase"].passages(text := " ".join([PASSAGE] * 60)))
    assert " ".join(passages) == text and all(p.endswith("one.") and len(p) <= 1536 for p in passages)
