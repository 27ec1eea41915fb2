"""The commands, on a real Prefect server, MLflow store and browser."""

import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import TINY_CONFIG, client, environment, phreatic, tiny_workspace
from playwright.sync_api import sync_playwright

from phreatic.tables.ions import IONS

AWKWARD = ["=1+1", "<b>x</b>", "泰安1号"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, history):
    folder = tiny_workspace(tmp_path_factory.mktemp("workspace"))
    (folder / "home").mkdir()
    renamed = history.replace({"well": dict(zip(history["well"].unique(), AWKWARD, strict=True))})
    renamed.assign(level=renamed["level"].mask(renamed.index == 30)).to_csv(
        folder / "data" / "synthetic_levels.csv", index=False
    )
    (folder / "said.txt").write_text(phreatic(folder, "run", "config.yaml", HOME=str(folder / "home")))
    return folder


def champion_run(folder, name):
    store = client(folder)
    return store.get_run(store.get_model_version_by_alias(name, "champion").run_id)


def test_a_run_ends_with_scores_and_no_noise_and_leaves_home_alone(workspace):
    said = (workspace / "said.txt").read_text()
    assert all(text in said for text in ("Univariate LSTM", "Linear discriminant", "reports/tiny.html"))
    assert not any(noise in said for noise in ("Warning", "INFO", "GPU", "site-packages"))
    assert not list((workspace / "home").iterdir())


def test_processed_tables_mark_filled_values(workspace):
    imputed, scaled = (
        pd.read_parquet(workspace / f"data/processed/tiny-levels-{stage}.parquet")
        for stage in ("imputed", "normalised")
    )
    assert (imputed["level"].isna().sum(), imputed["level_filled"].sum()) == (0, 1)
    np.testing.assert_allclose(scaled.query("period == 'train'").groupby("well")["rain"].std(ddof=0), 1)


def test_runs_carry_scores_trials_curves_and_hashes(workspace):
    store = client(workspace)
    for name, curve in ("tiny-lstm", "train_loss"), ("tiny-ga-elman", "best_fitness"):
        run = champion_run(workspace, name)
        assert run.data.metrics["test_rmse"] ** 2 == pytest.approx(run.data.metrics["test_mse"])
        assert (run.data.params["seed"], len(run.data.params["data_hash"])) == ("0", 64)
        assert len(store.get_metric_history(run.info.run_id, curve)) >= 3
        trials = store.search_runs([run.info.experiment_id], f"tags.mlflow.parentRunId = '{run.info.run_id}'")
        assert ["val_rmse" in trial.data.metrics for trial in trials] == [True, True]


def test_the_two_searches_overlap_in_time(workspace):
    with sqlite3.connect(workspace / ".phreatic/prefect/prefect.db") as prefect:
        rows = prefect.execute(
            "SELECT start_time, end_time, state_type FROM task_run WHERE task_key LIKE 'search%'"
        ).fetchall()
    starts, ends, states = zip(*rows, strict=True)
    assert states == ("COMPLETED", "COMPLETED")
    assert max(starts) < min(ends)


def test_registered_models_give_the_commands_numbers_from_raw_tables(workspace):
    phreatic(workspace, "forecast", "config.yaml", "--out", "forecast.parquet")
    phreatic(workspace, "identify", "config.yaml", "data/synthetic_inrush.csv", "--out", "verdicts.csv")
    code = f"""
import mlflow, pandas as pd
mlflow.set_tracking_uri("sqlite:///mlruns/mlflow.db")
for name, given, answer, column in [
    ("tiny-lstm", "levels", pd.read_parquet("forecast.parquet"), "upper"),
    ("tiny-ga-elman", "inrush", pd.read_csv("verdicts.csv"), "probability"),
]:
    model, table = mlflow.pyfunc.load_model(f"models:/{{name}}@champion"), pd.read_csv(f"data/synthetic_{{given}}.csv")
    assert column in model.metadata.signature.outputs.input_names()
    pd.testing.assert_series_equal(model.predict(table)[column], answer[column], rtol=1e-9)
assert len(model.predict(table[{IONS}].astype(int))) == len(table)
"""
    subprocess.run([sys.executable, "-c", code], cwd=workspace, env=environment(DO_NOT_TRACK="1"), check=True)


def test_names_stay_text_in_spreadsheets(workspace):
    said = phreatic(workspace, "forecast", "config.yaml", "--out", "forecast.xlsx")
    assert all(name in said for name in AWKWARD)
    assert set(pd.read_excel(workspace / "forecast.xlsx", engine="calamine")["well"]) == set(AWKWARD)


def test_pages_open_offline_without_errors(workspace):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Needs chromium on PATH.")
    phreatic(workspace, "identify", "config.yaml", "data/synthetic_inrush.csv")
    problems = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
        for name in "tiny-verdicts-synthetic_inrush", "tiny":
            page.goto((workspace / "reports" / f"{name}.html").as_uri())
            page.evaluate("dispatchEvent(new Event('beforeprint'))")
            assert page.locator(".plot:has(svg .trace)").count() == page.locator(".plot").count() >= 3
        assert set(page.locator(".well h3").all_text_contents()) == set(AWKWARD)
    assert problems == []


def test_a_failed_run_registers_nothing(tmp_path):
    folder = tiny_workspace(tmp_path)
    (folder / "config.yaml").write_text(TINY_CONFIG.replace("[0.02]", "[1.0e+38]"))
    assert "diverged" in phreatic(folder, "run", "config.yaml", fails=True)
    assert "no champion" in phreatic(folder, "identify", "config.yaml", "data/synthetic_inrush.csv", fails=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\nforecast: {data: x.csv, horizn: 3}", "unknown key 'forecast.horizn' (did you mean 'horizon'?)"),
        ("name: a", "add a forecast section"),
        ("name: a\nname: b", "line 2: 'name' is given twice"),
        ("name: [", "line 1"),
    ],
)
def test_config_mistakes_are_one_message(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    said = phreatic(tmp_path, "run", "study.yaml", fails=True)
    assert "study.yaml" in said and message in said


def test_init_never_overwrites_and_help_imports_nothing_heavy(tmp_path):
    phreatic(tmp_path, "init", "new")
    assert "already exists" in phreatic(tmp_path, "init", "new", fails=True)
    assert not any(
        heavy in phreatic(tmp_path, "--help", PYTHONPROFILEIMPORTTIME="1") for heavy in (" pandas", " numpy")
    )


def test_init_drafts_a_config_that_check_explains(tmp_path):
    table = pd.read_csv(tiny_workspace(tmp_path) / "data/synthetic_levels.csv")
    table.assign(qc=1).rename(columns={"level": "水位(m)"}).to_excel(tmp_path / "mine.xlsx", index=False)
    phreatic(tmp_path, "init", "study", "--levels", "mine.xlsx", "--samples", "data/synthetic_samples.csv")
    said = phreatic(tmp_path / "study", "check", "config.yaml", PYTHONPROFILEIMPORTTIME="1")
    assert all(text in said for text in ("水位(m) as level", "Column qc", "synthetic-1", "limestone"))
    assert not any(f" {heavy}\n" in said for heavy in ("torch", "prefect", "mlflow"))


def test_an_answer_is_never_written_over_its_input(workspace):
    before = (workspace / "data/synthetic_inrush.csv").read_bytes()
    said = phreatic(
        workspace, "identify", "data/synthetic_inrush.csv", "--out", "data/synthetic_inrush.csv", fails=True
    )
    assert "is an input" in said and (workspace / "data/synthetic_inrush.csv").read_bytes() == before


def test_identify_asks_for_the_samples_that_were_forgotten(tmp_path):
    assert "Name the file of samples" in phreatic(tmp_path, "identify", "config.yaml", fails=True)


def test_the_wrong_folder_is_left_empty_and_the_right_one_named(workspace, tmp_path):
    assert f"Change to {workspace}" in phreatic(tmp_path, "forecast", workspace / "config.yaml", fails=True)
    assert not list(tmp_path.iterdir())
