"""The manual's examples run, and its links lead somewhere."""

import inspect
import re
import shlex

import pytest
import yaml
from conftest import ROOT, phreatic

from phreatic import cli, synthetic
from phreatic.forecasting.recipes import Recipe as LevelRecipe
from phreatic.identification.recipes import Recipe as SourceRecipe
from phreatic.pipeline import scaffold
from phreatic.pipeline.config import Config
from phreatic.tables.files import write_table

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run_in_a_new_workspace(page, tmp_path, monkeypatch):
    scaffold.example(tmp_path)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), names := {})
    assert names["model"].trials_["chosen"].sum() == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["README.md", "docs/forecasting.md", "docs/sources.md"])
def test_a_tutorials_commands_run_in_order(name, tmp_path):
    files = {"levels": synthetic.example_levels(), "lab": synthetic.samples(), "inrush": synthetic.example_inrush()}
    for stem, table in files.items():
        write_table(table, tmp_path / f"{stem}.xlsx")
    folder = tmp_path
    for language, text in re.findall(r"```(sh|yaml)\n(.*?)```", (ROOT / name).read_text("utf-8"), re.DOTALL):
        if language == "yaml":
            (folder / "config.yaml").write_text(text)
            continue
        for program, *arguments in (shlex.split(line, comments=True) for line in text.splitlines()):
            if program == "cd":
                folder /= arguments[0]
            elif program not in ("make", "source"):  # test_install covers those.
                assert program == "phreatic" and phreatic(folder, *arguments)
    assert (folder / "reports" / "study.html").exists()


def test_the_reference_has_every_command_option_and_setting():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    for name in (name for name in cli.app if not name.startswith("-")):
        rows = "".join(line for line in text.splitlines() if f"`phreatic {name} " in line)
        options = inspect.getfullargspec(getattr(cli, name)).kwonlyargs
        assert rows and all(f"-{option}" in rows for option in options), name
    assert [key for kind in (LevelRecipe, SourceRecipe) for key in kind.model_fields if f"`{key}`" not in text] == []


def test_every_config_is_valid(tmp_path):
    texts = [text for page in PAGES for text in blocks(page, "yaml")] + [
        path.read_text() for path in ROOT.glob("configs/**/*.yaml")
    ]
    for text in texts:
        (tmp_path / "config.yaml").write_text(text)
        assert Config.read(tmp_path / "config.yaml").name == yaml.safe_load(text)["name"]


def test_links_lead_somewhere():
    links = [(page, target) for page in PAGES for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert [target for page, target in links if not (page.parent / target).exists()] == []
