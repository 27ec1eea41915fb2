"""The product runs outside the checkout."""

import subprocess
import sys

import pytest
from conftest import ROOT, client, phreatic

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_example(origin, tmp_path):
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True)
        source = next(tmp_path.glob("*.whl"))
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path / "site", source], check=True
    )
    installed = {"PYTHONPATH": str(tmp_path / "site")}
    phreatic(tmp_path, "init", "study", **installed)
    phreatic(tmp_path / "study", "run", "config.yaml", **installed)
    assert "mixture" in phreatic(
        tmp_path / "study", "identify", "config.yaml", "data/synthetic_inrush.csv", **installed
    )
    assert list((tmp_path / "site").rglob("*.nbi")), "the installed copy was not the one that ran"


def test_the_papers_recipes_run_on_real_data_with_the_whole_grid(real_data, tmp_path):
    levels, samples = real_data / "records/seppe_one_well_2001_2016.csv", real_data / "sources/coal_mine.csv"
    (tmp_path / "c.yaml").write_text(
        f"name: real\nrecipe: paper\nforecast: {{data: {levels}}}\nidentify: {{data: {samples}}}"
    )
    phreatic(tmp_path, "run", "c.yaml")
    store = client(tmp_path)
    assert (
        len(
            store.search_runs(
                [store.get_experiment_by_name("real").experiment_id],
                "params.epochs = '2000' and params.learning_rate != ''",
            )
        )
        == 60
    )
    assert "2017-12-01" in phreatic(tmp_path, "forecast", "c.yaml")
    assert "roof_sandstone" in phreatic(tmp_path, "identify", "c.yaml", samples)
