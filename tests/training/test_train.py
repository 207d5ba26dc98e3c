import random

import fasttext
import pytest

import crawlmill
from crawlmill.assets.fetch import BUNDLED
from crawlmill.errors import InputError, RecipeError
from crawlmill.recipe.loading import read_mapping
from crawlmill.sample.prose import SUBJECTS, sentence
from crawlmill.training.examples import read_examples
from crawlmill.training.train import YES_OR_NO, score
from tests.helpers import cli, run_texts, write_jsonl


def rows(subject, count=150, **fields):
    rng = random.Random(subject)
    return [
        {"text": sentence(rng, SUBJECTS[subject]), "url": f"http://site{n}.example", **fields} for n in range(count)
    ]


def test_a_trained_model_works_in_a_recipe_as_its_card_says(tmp_path):
    labelled = write_jsonl(
        tmp_path / "a.jsonl", rows(2, Topic="The Law") + rows(8, Topic="food") + rows(9, Topic="games")
    )
    card = cli("train", labelled, "--label-field", "topic", "--out", tmp_path / "m.ftz", "--credit", "Made up.").stdout
    assert card == (tmp_path / "m.ftz.md").read_text() and "Credit: Made up." in card
    assert fasttext.load_model(str(tmp_path / "m.ftz")).predict("lawyer verdict")[0] == ("__label__The_Law",)
    setting = card.split("`classifiers`: `")[1].partition("`")[0].replace("m.ftz", str(tmp_path / "m.ftz"))
    dataset = run_texts(["Cheese and wine"], tmp_path, "classify", f"classifiers.starter_topic={setting}")
    assert next(dataset.documents())["metadata"]["topic"] == "food"


def test_a_quality_model_is_scored_on_labels_that_it_never_saw(tmp_path):
    good, other = (str(write_jsonl(tmp_path / f"{subject}.jsonl", rows(subject))) for subject in (3, 4))
    upside_down = str(write_jsonl(tmp_path / "test.jsonl", rows(3, 20, label=0) + rows(4, 20, label=1)))
    trained = crawlmill.train(tmp_path / "m.ftz", positive=[good], negative=[other], test=[upside_down])
    assert (trained.held_out.auc, trained.test.auc, trained.test.examples) == (1, 0, 40)


def test_a_row_without_a_label_is_named(tmp_path):
    with pytest.raises(InputError, match="line 2 has no 'label'"):
        crawlmill.train(tmp_path / "m", [str(write_jsonl(tmp_path / "a.jsonl", rows(1, 1, label="a") + rows(2, 1)))])


def test_the_bundled_models_are_as_their_cards_say(shared):
    sources, names = shared / "data/sources", read_mapping(BUNDLED / "configs/training/weborganizer-topics.yaml")
    pages = read_examples([str(sources / "topics")], None, "topic", names)
    topic = score(BUNDLED / "models/starter-topic.ftz", [page for page in pages if page.is_held_out(1)])
    quality = score(
        BUNDLED / "models/starter-quality.ftz",
        list(read_examples([str(sources / "quality")], None, "label", YES_OR_NO)),
    )
    assert topic.accuracy >= 0.68
    assert f"{topic.accuracy:.3f}" in (BUNDLED / "models/starter-topic.ftz.md").read_text()
    assert f"{quality.auc:.3f}" in (BUNDLED / "models/starter-quality.ftz.md").read_text()
    assert all(path.stat().st_size <= 4e6 for path in (BUNDLED / "models").iterdir())


def test_chat_rows_train_a_gate_that_keeps_the_wanted_share(tmp_path):
    chats = [{"messages": [{"role": "user", "content": r["text"]}]} for r in rows(3)]
    chats += [{"conversations": [{"from": "gpt", "value": r["text"]}]} for r in rows(5)]
    web = [
        {"text": f"{a['text']} {b['text']}", "url": a["url"]} for a, b in zip(rows(4, 600), rows(6, 600), strict=True)
    ]
    good, other = (
        str(write_jsonl(tmp_path / name, given)) for name, given in (("good.jsonl", chats), ("web.jsonl", web))
    )
    trained = crawlmill.train(tmp_path / "m.ftz", positive=[good], negative=[other], retention=0.25)
    assert trained.held_out.precision > 0.9 and trained.held_out.recall > 0.9
    threshold = trained.card.split("min_quality: ")[1].partition("`")[0]
    held_out = [e.text for e in read_examples([other], "other", "", {}) if e.is_held_out(1)]
    settings = [
        f"classifiers.mine={{model: {tmp_path}/m.ftz}}",
        f"classify={{quality: mine, min_quality: {threshold}}}",
    ]
    assert run_texts(held_out, tmp_path, "classify", *settings).manifest().documents == round(0.25 * len(held_out))
    with pytest.raises(RecipeError, match="trained on keywords text, not dclm"):
        run_texts(held_out, tmp_path, "classify", *settings, "classifiers.mine.preprocess=dclm")
