import re
from pathlib import Path

import pytest

from crawlmill import load_recipe
from crawlmill.recipe.filters import OPTIONS
from crawlmill.recipe.schema import Recipe

ROOT = Path(__file__).parents[1]


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(example("commands.md", "python"))
    assert "releases/" in capsys.readouterr().out


def test_the_recipe_example_loads(tmp_path):
    (tmp_path / "mine.yaml").write_text(example("recipes.md", "yaml"))
    assert load_recipe(str(tmp_path / "mine.yaml")).mix.budget == 2_500_000_000


def test_every_setting_and_filter_is_documented():
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    sections = [field.annotation for field in Recipe.model_fields.values() if field.default_factory]
    names = [*OPTIONS, *(name for section in sections for name in section.model_fields)]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", docs)] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [
        link for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()) if not (page.parent / link).exists()
    ] == []
