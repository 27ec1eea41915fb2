"""The manual's examples run, and its links lead somewhere."""

import re

import pytest
import yaml
from conftest import ROOT

from phreatic.pipeline import scaffold
from phreatic.pipeline.config import Config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run_in_a_new_workspace(page, tmp_path, monkeypatch):
    scaffold.example(tmp_path)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), names := {})
    assert names["model"].trials_["chosen"].sum() == 1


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
