import pytest
import yaml

from crawlmill import load_recipe
from crawlmill.errors import RecipeError
from crawlmill.recipe.filters import ALWAYS_ON, OPTIONS
from crawlmill.recipe.loading import as_yaml
from crawlmill.stages.filter.chain import TEXT_RULES

MINE = """extends: starter
assets: {banned: lists/banned.txt}
minhash: {bands: 26}
mix: {shares: {games: 1}, budget: 1.5B}
filter:
  pipeline:
    bullets: null
    word_count: {kwargs: {lower_bound: 20}}
    ours: {name: url_substring_filter, kwargs: {banlist_file: banned}}
"""


@pytest.mark.parametrize(
    "save",
    [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), lambda text: text.encode("utf-16")],
)
def test_a_recipe_extends_another(save, tmp_path):
    (tmp_path / "mine.YML").write_bytes(save(MINE))
    recipe = load_recipe(str(tmp_path / "mine.YML"), ["minhash.rows=11"])
    steps = recipe.filter.pipeline
    assert (recipe.minhash.bands, recipe.minhash.rows, recipe.minhash.shingles) == (26, 11, "words")
    assert (recipe.mix.shares, recipe.mix.budget) == ({"games": 1}, 1_500_000_000)
    assert (steps["word_count"].kwargs.lower_bound, steps["word_count"].kwargs.upper_bound) == (20, 100_000)
    assert "bullets" not in steps and list(steps)[-1] == "ours"
    assert recipe.assets["banned"] == str(tmp_path / "lists/banned.txt")


def test_a_resolved_recipe_loads_as_itself(tmp_path):
    for name in ("dolma3", "starter"):
        (tmp_path / "resolved.yaml").write_bytes(as_yaml(load_recipe(name).model_dump(mode="json")))
        assert load_recipe(str(tmp_path / "resolved.yaml")) == load_recipe(name)


def test_a_pipeline_can_be_a_list_as_in_datamap(tmp_path):
    steps = [{"name": "non_null_filter"}, *[{"name": "page_len_filter", "kwargs": {"lower_bound": 5}}] * 2]
    (tmp_path / "a.yaml").write_text(yaml.dump({"stages": ["filter"], "filter": {"pipeline": steps}}))
    recipe = load_recipe(str(tmp_path / "a.yaml"), ["filter.pipeline.page_len_filter_2.kwargs.lower_bound=9"])
    assert [getattr(step.kwargs, "lower_bound", None) for step in recipe.filter.pipeline.values()] == [None, 5, 9]


def test_every_filter_step_has_code():
    assert set(OPTIONS) == {*TEXT_RULES, *ALWAYS_ON, "url_substring_filter"}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("minhash.band=3", "minhash: unknown key 'band'. Did you mean 'bands'?"),
        ("minhsh.bands=3", "Did you mean 'minhash'?"),
        ("minhash.bands=0", "minhash.bands: Input should be greater than or equal to 1"),
        ("minhash.bands", "write key.path=value"),
        ("minhash.shingles.x=1", "shingles is a single value"),
        ("assets.gtp2=x", "Did you mean 'gpt2'?"),
        ("filter.pipeline.bulets=null", "Did you mean 'bullets'?"),
        ("filter.pipeline.bulets.kwargs.max_bullet_ratio=1", "no such step"),
        ("filter.pipeline.bullets.kwargs.max_ratio=1", "Did you mean 'max_bullet_ratio'?"),
        ("filter.pipeline.bullets.name=bulet_filter", "Did you mean 'bullet_filter'?"),
        ("filter.pipeline.count_words=null", "needs a word_count_adder"),
        ("classify.quality=dlcm", "Did you mean 'dclm'?"),
        ("stages=exact,mix", "the mix stage also needs classify, partition, tokenize"),
        ("stages=[exakt]", "Did you mean 'exact'?"),
        ("mix.budget=lots", "mix.budget"),
        ("mix.shares={a: 1, a: 2}", "'a' is given twice"),
        ("seed=[", "not valid YAML"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(RecipeError) as refusal:
        load_recipe("starter", [override])
    assert message in str(refusal.value)


BOMB = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [("extends: a.yaml", "extends itself"), ("- 1", "mapping"), ("extends: dolma", "'dolma3'"), (BOMB, "values")],
)
def test_bad_files_are_refused(text, message, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(RecipeError, match=message):
        load_recipe(str(tmp_path / "a.yaml"))
