import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from conftest import TINY_LSTM

from phreatic import DataError, DataWarning, Forecaster, synthetic
from phreatic.forecasting import backtest
from phreatic.forecasting.ensemble import MEMBERS
from phreatic.forecasting.member import Member
from phreatic.forecasting.recipes import RECIPES
from phreatic.reporting.page import called
from phreatic.tables.panel import Panel, checked
from phreatic.tables.steps import Calendar

NUMBERS = ["level", "lower", "upper"]


def tiny(**settings):
    return Forecaster(settings=TINY_LSTM, **settings)


def year(history, number):
    return history[history["date"].dt.year == number]


def rmse(forecast, history):
    both = forecast.merge(history, on=["well", "date"])
    return np.sqrt(((both["level_x"] - both["level_y"]) ** 2).mean())


def test_a_forecast_starts_after_the_history_that_it_is_given(forecaster, history):
    before = history.copy()
    forecast = forecaster.predict(history)
    assert list(forecast)[:6] == ["well", "date", "lead", *NUMBERS]
    assert forecast["date"].tolist() == list(pd.date_range("2017-01", periods=12, freq="MS")) * 3
    assert ((forecast["lower"] < forecast["level"]) & (forecast["level"] < forecast["upper"])).all()
    assert forecast["note"].str.contains("Past years' weather.*pumping is carried forward").all()
    pd.testing.assert_frame_equal(history, before)


def test_known_drivers_give_an_accurate_forecast_and_a_narrower_band(forecaster, history, past):
    future = year(history, 2014).drop(columns="level")
    known, partly, blind = (
        forecaster.predict(past, given) for given in (future, future[["well", "date", "pumping"]], None)
    )
    assert rmse(known, history) < 0.3 * past.groupby("well")["level"].std().mean()
    assert (known["upper"] - known["lower"]).mean() < 0.7 * (blind["upper"] - blind["lower"]).mean()
    assert not partly["note"].str.contains("carried").any()
    assert (known["note"] == "").all()


def test_a_future_without_wells_is_shared(forecaster, history, past):
    future = year(history, 2014).drop(columns="level")
    shared = future.drop(columns="well").drop_duplicates()
    pd.testing.assert_frame_equal(forecaster.predict(past, shared), forecaster.predict(past, future))


def test_a_short_future_names_the_missing_dates(forecaster, history, past):
    with pytest.warns(DataWarning, match="2014-07 to 2014-12"):
        forecast = forecaster.predict(past, history[history["date"].between("2014-01", "2014-06")])
    assert forecast["note"].str.contains("2014-07 to 2014-12").all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.rename(columns={"rain": "rian"}), "rian"),
        (lambda f: f.assign(date=f["date"] + pd.DateOffset(years=5)), "2019-01"),
    ],
)
def test_a_future_that_cannot_be_used_is_refused(forecaster, history, past, change, message):
    with pytest.raises(DataError, match=message):
        forecaster.predict(past, change(year(history, 2014)))


def test_a_well_that_ends_early_is_stale_and_less_sure(forecaster, past):
    late = past[(past["well"] != "synthetic-1") | (past["date"] < "2013-11")]
    fresh, stale = (
        forecaster.predict(table).set_index(["well", "lead"]).loc["synthetic-1", 1] for table in (past, late)
    )
    assert "Stale: last read 2013-10" in stale["note"]
    assert stale["date"] == fresh["date"]
    assert stale["upper"] - stale["lower"] > fresh["upper"] - fresh["lower"]


def test_one_unusable_well_is_named_and_the_rest_are_forecast():
    table = synthetic.Field(wells=10, months=60).table()
    table = table[(table["well"] != "synthetic-4") | (table["date"] < "2001-05")]
    with pytest.warns(DataWarning, match="synthetic-4 is skipped: .* 4 months"):
        model = tiny().fit(table)
    assert model.predict(table)["well"].nunique() == 9


def test_simulation_reads_no_level_and_tracks_unseen_years(forecaster, history):
    simulated = forecaster.simulate(history.drop(columns="level"))
    pd.testing.assert_frame_equal(simulated, forecaster.simulate(history.assign(level=0.0)))
    assert rmse(simulated[simulated["date"] >= "2014"], history) < 0.4 * history.groupby("well")["level"].std().mean()


def test_simulation_names_a_driver_gap(forecaster, history):
    with pytest.warns(DataWarning, match="rain over 2005-01 to 2005-12"):
        simulated = forecaster.simulate(history.assign(rain=history["rain"].mask(history["date"].dt.year == 2005)))
    assert simulated[NUMBERS].notna().all(axis=None)


@pytest.mark.parametrize("recipe", RECIPES)
def test_nothing_after_the_issue_date_changes_a_fit_a_forecast_or_a_band(recipe, history, tmp_path):
    saved, issued = [], []
    for shift in 0, 100:
        panel = Panel.of(checked(history), Calendar())
        cut = backtest.training_part(panel, RECIPES[recipe]).level.shape[1]
        panel.level[:, cut:] += shift
        panel.drivers[:, cut:, 0] += shift
        train = backtest.training_part(panel, RECIPES[recipe])
        (model := tiny(recipe=recipe).fit_panel(train)).save(tmp_path / "model")
        saved.append((tmp_path / "model").read_bytes())
        record = backtest.record_for(model, panel)
        origins = backtest.origins_after(record, model.period_[1])
        issued.append(
            backtest.Paths(model, model.forecasts_, record, origins, model.weather_.futures(record, origins, 12)).band()
        )
    assert saved[0] == saved[1]
    np.testing.assert_array_equal(issued[0][:, :, 0], issued[1][:, :, 0])
    assert np.abs(issued[0][:, :, 1] - issued[1][:, :, 1]).max() > 0.1
    np.testing.assert_allclose(issued[0][0, :, 0].ravel(), model.predict(train.table())["level"], atol=1e-5)


def test_the_papers_scalers_and_fills_come_from_its_156_training_months():
    table = synthetic.example_levels()
    train = backtest.training_part(Panel.of(checked(table), Calendar()), RECIPES["paper"])
    scaling, rows = tiny(recipe="paper").fit_panel(train).scaling_, table[:156]
    assert train.level.shape[1] == 168
    assert scaling.centre[0, 0] == pytest.approx(rows["level"].mean())
    np.testing.assert_allclose(scaling.normals[0, :, 0], rows.groupby(rows["date"].dt.month)["level"].mean())


def test_the_backtest_scores_readings_only_and_says_where_a_baseline_wins(forecaster, history, past):
    holed = history.assign(level=history["level"].mask(history["date"].between("2015-01", "2015-06")))
    panel, train = (Panel.of(checked(table), Calendar()) for table in (holed, past))
    tables = backtest.run(forecaster, backtest.fit_rivals(forecaster, train), panel)
    one_step = tables["scores"].query("test == 'one step'").set_index("model")
    assert (one_step["readings"] == 3 * 30).all()
    changes = (holed["level"] - holed.groupby("well")["level"].ffill().shift())[holed["date"] >= "2014"]
    assert one_step.loc["last_value", "mse"] == pytest.approx((changes**2).mean())
    assert one_step["rmse"].idxmin() == "phreatic"
    skill = tables["skill"]
    skill.loc[(skill["well"] == "synthetic-2") & (skill["model"] == "linear"), "rmse"] = 0
    assert backtest.no_better(skill).query("drivers == 'known'")[["well", "baseline"]].to_numpy().tolist() == [
        ["synthetic-2", "linear"]
    ]


def test_the_blend_leans_on_a_baseline_that_validates_better():
    dates = pd.date_range("2000", periods=180, freq="MS")
    random = np.random.default_rng(0)
    sawtooth = pd.DataFrame(
        {"date": dates, "level": random.normal(size=12)[dates.month - 1] + random.normal(0, 0.05, 180)}
    )
    model = tiny().fit(sawtooth)
    assert model.weights_["monthly_mean"].min() > 0.9
    assert len(model.predict(sawtooth)) == 12


@pytest.mark.parametrize(("step", "frequency"), [("week", "W-THU"), ("day", "D")])
def test_weekly_and_daily_steps(step, frequency):
    dates, random = pd.date_range("2010", "2015", freq=frequency), np.random.default_rng(0)
    rain = pd.Series(random.gamma(0.5, 4, len(dates)))
    table = pd.DataFrame(
        {"date": dates, "rain": rain, "level": 10 + rain.ewm(span=40).mean().mask(random.random(len(dates)) < 0.3)}
    )
    forecast = tiny(step=step, horizon=20).fit(table[:-20]).predict(table[:-20], table[-20:])
    assert forecast["date"].tolist() == dates[-20:].tolist()
    assert rmse(forecast, table.assign(well="well")) < 0.4 * table["level"].std()


@pytest.mark.parametrize("recipe", RECIPES)
def test_one_seed_gives_one_result_in_a_fresh_process_and_after_saving(recipe, tmp_path):
    code = (
        "import sys, phreatic; from phreatic import synthetic;"
        f"phreatic.Forecaster(recipe={recipe!r}, settings={TINY_LSTM}).fit(synthetic.example_levels()).save(sys.argv[1]);"
        "assert not {'mlflow', 'prefect'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "model"], check=True)
    table = synthetic.example_levels()
    model, loaded = tiny(recipe=recipe).fit(table), Forecaster.load(tmp_path / "model")
    for ask in (lambda m: m.predict(table), lambda m: m.simulate(table), lambda m: m.trials_):
        pd.testing.assert_frame_equal(ask(model), ask(loaded), check_exact=True)
    assert not tiny(recipe=recipe, seed=1).fit(table).predict(table).equals(model.predict(table))
    assert {name.split(".")[1] for name in zipfile.ZipFile(tmp_path / "model").namelist()} == {"json", "npy"}


def test_a_diverging_trial_is_recorded_and_the_rest_go_on(past):
    model = Forecaster(recipe="paper", settings=TINY_LSTM | {"learning_rates": [0.01, 1e38]}).fit(past)
    assert model.trials_["state"].tolist() == ["complete", "fail"] * 2
    assert model.predict(past)[NUMBERS].notna().all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="level"), "no column level"),
        (lambda t: t.astype({"rain": object}).replace(t["rain"].iloc[5], "wet"), "'wet' for rain in row 5"),
        (lambda t: t.head(10), "too short"),
        (lambda t: t.assign(level=3.0), "never changes"),
        (lambda t: t.head(0), "no rows"),
    ],
)
def test_bad_tables_get_one_clear_error(past, change, message):
    with pytest.raises(DataError, match=message):
        tiny().fit(change(past))


@pytest.mark.parametrize(
    "wrong", [{"step": "hour"}, {"horizon": 0}, {"coverage": 90}, {"recipe": "best"}, {"settings": {"unit": 1}}]
)
def test_bad_settings_are_named(past, wrong):
    with pytest.raises(DataError, match=next(iter(wrong))):
        Forecaster(**wrong).fit(past)


def test_a_new_model_needs_one_class_and_one_entry(monkeypatch, past, tmp_path):
    class Still(Member):
        def forecast(self, record, origins, futures, version=-1):
            return np.zeros(futures.shape[:-1])

    monkeypatch.setitem(MEMBERS, "still_water", Still)
    settings = {"forecasters": {"aquifer": 1, "still_water": 1}, "simulators": {"free_aquifer": 1}}
    Forecaster(settings=settings).fit(past).save(tmp_path / "model.zip")
    model = Forecaster.load(tmp_path / "model.zip")
    assert model.weights_["still_water"].between(0, 0.5, "neither").all() and model.predict(past)["level"].notna().all()
    assert called("still_water") == "Still water"
