"""A workspace over time: new data, promotion, the archive, serving and moving."""

import shutil

import httpx
import numpy as np
import pandas as pd
import pytest
from conftest import champions, command, listening, phreatic, running, save_levels, tiny_workspace, until

from phreatic.pipeline import archive
from phreatic.pipeline.services.servers import free_port

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """A workspace that was run, and run again when half a year of levels had come."""
    folder = tiny_workspace(tmp_path_factory.mktemp("first"))
    for months in 186, 192:
        save_levels(folder, months)
        said = phreatic(folder, "run", "config.yaml")
    assert "tiny-ga-elman was not retrained" in said and "times the champion's" in said
    return folder.rename(folder.with_name("moved away"))


@pytest.fixture
def workspace(grown, tmp_path):
    return shutil.copytree(grown, tmp_path / "copy")


def test_new_data_is_promoted_and_past_forecasts_are_scored(grown):
    assert champions(grown) == {"tiny-lstm": 2, "tiny-ga-elman": 1}
    issued, live = archive.read(grown / "data/archive/tiny-lstm"), pd.read_csv(grown / "reports/tiny/live.csv")
    assert issued.groupby("model_version")["data_hash"].nunique().to_dict() == {1: 1, 2: 1}
    errors = issued["level"][:6] - pd.read_csv(grown / "data/synthetic_levels.csv")["level"][-6:].to_numpy()
    assert (live["readings"].item(), live["rmse"].item()) == (6, pytest.approx(np.sqrt((errors**2).mean())))


def test_worse_models_are_not_promoted_and_a_rollback_undoes_a_promotion(workspace, grown):
    save_levels(workspace, 198, lambda table: table.assign(level=np.random.default_rng(0).permutation(table["level"])))
    samples = pd.read_csv(path := workspace / "data/synthetic_samples.csv")
    samples.assign(source=np.random.default_rng(0).permutation(samples["source"])).to_csv(path, index=False)
    assert phreatic(workspace, "run", "config.yaml").count("is not made the champion") == 2
    assert champions(workspace) == {"tiny-lstm": 2, "tiny-ga-elman": 1}
    assert "not promoted: its error is" in phreatic(workspace, "models", "config.yaml")
    phreatic(workspace, "models", "config.yaml", "promote", "lstm", 3)
    assert "version 3" in phreatic(workspace, "forecast", "config.yaml")
    assert "version 2 is the champion again" in phreatic(workspace, "models", "config.yaml", "rollback", "lstm")
    assert len(list((grown / "mlruns/artifacts").iterdir())) == 3, "the copy wrote into the original"


def test_worse_settings_lose_on_the_same_rows(workspace):
    config = workspace / "config.yaml"
    config.write_text(
        config.read_text().replace("{'units'", "{'forecasters': {'last_value': 1, 'linear': 1.0e-9}, 'units'")
    )
    assert "version 3 is not made the champion" in phreatic(workspace, "run", "config.yaml")


@pytest.mark.parametrize("model", ["lstm", "ga-elman"])
def test_a_version_is_reproduced_from_what_was_stored(workspace, model):
    shutil.rmtree(workspace / "data")
    assert "is reproduced" in phreatic(workspace, "models", "config.yaml", "reproduce", model, 1)


def test_the_server_gives_the_commands_numbers_and_follows_a_rollback(workspace):
    phreatic(workspace, "forecast", "config.yaml", "--out", "forecast.parquet")
    phreatic(workspace, "identify", "config.yaml", "data/synthetic_inrush.csv", "--out", "verdicts.parquet")
    forecast, verdicts = (pd.read_parquet(workspace / f"{name}.parquet") for name in ("forecast", "verdicts"))
    samples, history = (pd.read_csv(workspace / f"data/synthetic_{name}.csv") for name in ("inrush", "levels"))
    rows, port = samples.drop(columns="date").to_dict("records"), free_port()
    with (
        running(command("serve", "config.yaml", "--port", port), workspace),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as web,
    ):
        until(lambda: listening(port))
        assert [row["upper"] for row in web.get("/forecast?well=synthetic-1").json()["forecast"]] == forecast[
            "upper"
        ].tolist()
        posted = web.post("/forecast", json={"history": history.to_dict("records")}).json()["forecast"]
        np.testing.assert_allclose([row["level"] for row in posted], forecast["level"])
        served = pd.DataFrame(web.post("/identify", json={"samples": rows}).json()["verdicts"])
        pd.testing.assert_frame_equal(served, verdicts, check_dtype=False)
        as_json = {"headers": {"content-type": "application/json"}}
        refusals = [
            (web.get("/forecast?well=none"), 404, "no forecast for well none"),
            (web.post("/identify", json={"samples": [rows[0] | {"ca": -1}]}), 422, "ca is '-1"),
            (web.post("/identify", json={"samples": [[1, 2]]}), 422, "list of rows"),
            (web.post("/forecast", json={"future": [{"date": "soon", "rain": 1}]}), 422, "'soon' for date"),
            (web.post("/identify", content="{", **as_json), 400, "not JSON"),
            (web.post("/identify", content=" " * 20_000_001, **as_json), 413, "limit"),
            (web.post("/identify", content="{}"), 415, "Content-Type"),
        ]
        assert [(reply.status_code, cause in reply.text) for reply, _, cause in refusals] == [
            (code, True) for _, code, _ in refusals
        ]
        phreatic(workspace, "models", "config.yaml", "rollback", "lstm")
        assert web.get("/forecast").json()["version"] == 1
    assert len(archive.read(workspace / "data/archive/tiny-ga-elman")) == len(samples)
