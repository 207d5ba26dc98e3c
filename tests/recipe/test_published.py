"""The published recipes, with stand-ins for the models and lists that are out of reach."""

import pytest

import crawlmill
from benchmarks.stand_ins import stand_ins
from crawlmill.errors import RecipeError
from crawlmill.pipeline import batches
from crawlmill.pipeline.planning import make_plan, pin_assets
from crawlmill.pipeline.steps import every_step
from crawlmill.sample.demo import DUMP
from crawlmill.sources.listing import list_inputs
from crawlmill.storage import open_store
from tests.helpers import release_files


def run_as_a_scheduler(recipe, root, out):
    """Through the calls that the DAG's tasks make, for the steps that the DAG has."""
    state = batches.store_plan(
        open_store(str(out)), make_plan(recipe, pin_assets(recipe), list_inputs([DUMP], str(root)))
    )
    for step in every_step():
        for batch in batches.batches(state, step.name, 2, 256):
            batches.run_batch(batch, batches.code_fingerprint(), 1)
        assert step.name not in state.steps or not batches.seal_if_done(state, step.name)
    batches.publish_plan(state)
    return crawlmill.Dataset(out)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("c4", "c4:too_few_sentences"),
        ("refinedweb", "near_duplicate"),
        ("fineweb", "gopher_repetition:top_2gram"),
        ("dclm", "low_quality"),
        ("nemotron-cc", "near_duplicate"),
    ],
)
def test_a_recipe_gives_one_release_from_the_command_and_from_a_scheduler(name, reason, shared, crawl, tmp_path):
    settings = [*stand_ins(name, shared), "layout.shard_bytes=100000"]
    dataset = crawlmill.run(DUMP, tmp_path, recipe=name, overrides=settings, crawl_root=crawl)
    assert dataset.manifest().documents > 5 and crawlmill.verify(dataset) == []
    assert reason in {row["reason"] for row in dataset.dropped()}
    scheduled = run_as_a_scheduler(crawlmill.load_recipe(name, settings), crawl, tmp_path / "scheduled")
    assert release_files(scheduled) == release_files(dataset)
    assert crawlmill.pool(dataset, tmp_path, name="pool").status()["tokens"] > 0


def test_a_recipe_picks_inherited_steps_in_its_own_order(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("{extends: starter, filter: {steps: [bullets, word_count]}}")
    assert list(crawlmill.load_recipe(str(path)).filter.pipeline) == ["bullets", "word_count"]
    path.write_text("{extends: starter, filter: {steps: [bulets]}}")
    with pytest.raises(RecipeError, match="Did you mean 'bullets'"):
        crawlmill.load_recipe(str(path))


def test_a_dumps_wet_files_are_read_on_request(shared, tmp_path):
    wet = next((shared / "data/commoncrawl-samples/CC-MAIN-2024-22").glob("*.wet*"))
    root = open_store(str(tmp_path / "crawl"))
    root.write(f"crawl-data/{DUMP}/wet.paths.gz", [b"a.wet.gz\n"])
    root.write("a.wet.gz", [wet.read_bytes()])
    dataset = crawlmill.run(
        DUMP, tmp_path, recipe="c4", stages=[], overrides=["extract.source=wet"], crawl_root=root.uri
    )
    assert "Escopete" in next(dataset.documents())["text"]
