"""Scenarios, trigger levels, the drought index and explanations."""

import numpy as np
import pandas as pd
import pytest
from conftest import TINY_LSTM
from hypothesis import given
from hypothesis import strategies as st

from phreatic import DataError, DataWarning, Forecaster, synthetic
from phreatic.forecasting.drought import index
from phreatic.pipeline.config import Triggers
from phreatic.pipeline.problems.bulletin import limits


def fitted(table, **settings):
    return Forecaster(settings=TINY_LSTM, **settings).fit(table)


@given(st.integers(0, 10_000), st.floats(-3, 3), st.floats(-3, 3))
def test_more_pumping_never_raises_a_level(forecaster, history, past, seed, size, extra):
    random = np.random.default_rng(seed)
    less = history.assign(pumping=history["pumping"] * 10**size * random.random(len(history)))
    more = less.assign(pumping=less["pumping"] + 2e4 * 10**extra * (random.random(len(less)) < 0.3))
    for ask in (lambda drivers: forecaster.predict(past, drivers), forecaster.simulate):
        assert (ask(more)["level"] <= ask(less)["level"] + 1e-9).all()


@pytest.mark.parametrize("thirst", [0, 1])
def test_the_effect_of_a_cut_is_recovered(thirst):
    field = synthetic.Field(wells=8, months=204, seed=7, thirst=thirst)
    table = field.table()
    truth = (field.table(0.8, "2017")["level"] - table["level"])[table["date"] == "2017-12"].to_numpy()
    past = table[table["date"] < "2017"]
    cut = fitted(past).scenario(past, table.drop(columns="level"), scale={"pumping": 0.8}).query("lead == 12")
    assert np.abs(cut["difference"] / truth - 1).mean() < 0.2
    assert ((cut["lower"] <= truth) & (truth <= cut["upper"])).mean() >= 0.75


def test_a_scenario_starts_when_told_and_matches_predict(forecaster, history, past):
    future = history[history["date"].dt.year == 2014].drop(columns="level")
    cut = future.assign(pumping=future["pumping"] * np.where(future["date"] >= "2014-06", 0.8, 1))
    result = forecaster.scenario(past, future, scale={"pumping": 0.8}, start="June")
    assert (result.query("lead < 6")["difference"] == 0).all() and (result.query("lead >= 6")["lower"] > 0).all()
    np.testing.assert_allclose(result["level"], forecaster.predict(past, cut)["level"], atol=1e-6)
    np.testing.assert_allclose(result["level"], forecaster.scenario(past, future, drivers=cut)["level"], atol=1e-6)


def test_dry_weather_lowers_the_level(forecaster, past):
    driest = int(past.groupby(past["date"].dt.year)["rain"].sum().idxmin())
    for change in {"scale": {"rain": 0.85}}, {"weather_of": driest}:
        assert (forecaster.scenario(past, **change).query("lead == 12")["difference"] < -0.2).all()


def test_a_shutdown_is_flagged_as_outside_experience(forecaster, past):
    assert forecaster.scenario(past, scale={"pumping": 0})["note"].str.contains("Outside past experience").all()
    assert (forecaster.scenario(past, scale={"pumping": 0.98})["note"] == "").all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scale": {"pumpin": 1}}, "no driver 'pumpin'"),
        ({"weather_of": 1976}, "1976"),
        ({"scale": {"rain": 1}, "start": "2030-01"}, "after the forecast"),
        ({}, "changes nothing"),
    ],
)
def test_a_scenario_that_cannot_be_run_says_why(forecaster, past, change, message):
    with pytest.raises(DataError, match=message):
        forecaster.scenario(past, **change)


def test_pumping_that_never_varied_trains_and_its_scenario_is_refused(past):
    model = fitted(steady := past.assign(pumping=2e4))
    with pytest.raises(DataError, match="pumping never varied"):
        model.scenario(steady, scale={"pumping": 0.8})
    assert model.pumping_limit(steady, 100)["rate"].isna().all()


def test_pumps_that_run_together_are_flagged(past):
    twins = past.assign(pumping_a=past["pumping"] * 0.4, pumping_b=past["pumping"] * 0.6).drop(columns="pumping")
    assert (
        fitted(twins)
        .scenario(twins, scale={"pumping": 0.9})["note"]
        .str.contains("pumping_a and pumping_b .* inseparable")
        .all()
    )


def test_the_papers_network_is_not_trusted_with_scenarios(past):
    with pytest.raises(DataError, match="default recipe"):
        fitted(past, recipe="paper").scenario(past, scale={"pumping": 0.8})


def test_chances_agree_with_the_band_and_accumulate(forecaster, past):
    band = forecaster.predict(past).query("lead == 6").set_index("well")
    risk = forecaster.risk(past, band["lower"].to_dict(), band["upper"].to_dict())
    assert risk.query("lead == 6")["chance"].between(0.005, 0.12).all()
    for _, rows in risk.groupby(["well", "side"]):
        assert rows["chance_by"].is_monotonic_increasing
        assert rows["chance"].max() <= rows["chance_by"].iloc[-1] < rows["chance"].sum()


def test_the_pumping_limit_is_where_the_risk_is_reached(forecaster, past):
    lower = {"synthetic-1": forecaster.predict(past).query("well == 'synthetic-1'")["lower"].min()}
    rate = forecaster.pumping_limit(past, lower, 0.1)["rate"].item()
    plans = (
        pd.DataFrame({"date": pd.date_range("2014", periods=12, freq="MS"), "pumping": r}) for r in (rate, 1.02 * rate)
    )
    at, above = (forecaster.risk(past, lower, future=plan)["chance_by"].max() for plan in plans)
    assert at <= 0.1 < above
    assert "Not even stopping" in forecaster.pumping_limit(past, 500.0)["note"][0]


def test_a_greatest_depth_is_a_lower_limit():
    wells = pd.DataFrame({"reference": [214.0]}, ["J1"])
    assert limits(Triggers(max_depth=7.5, min_depth={"J1": 1}), wells) == ({"J1": 206.5}, {"J1": 213})


def test_equal_levels_get_equal_scores():
    assert index(np.full(9, 3.0), np.array([3.0, 3.0])).tolist() == [0, 0]
    np.testing.assert_allclose(index(np.array([1.0, 2, 3]), np.array([1.0, 2, 9])), [-0.6745, 0, 1.1503], atol=1e-4)


def test_more_data_leaves_past_drought_scores_as_they_were(forecaster, history, past):
    before, later = (forecaster.drought(table) for table in (past, history))
    both = before.query("lead <= 0").merge(later, on=["well", "date"])
    assert len(both) == len(past) and both["sgi_x"].equals(both["sgi_y"])
    np.testing.assert_allclose(later.query("lead > 0").filter(like="chance").sum(axis=1), 1)


def test_contributions_add_up_and_follow_the_truth(forecaster, past):
    parts = forecaster.explain(past)
    np.testing.assert_allclose(parts[["mean", "weather", "pumping", "unexplained"]].sum(axis=1), parts["level"])
    truth = synthetic.Field(wells=3).table()["level"] - synthetic.Field(wells=3).table(0)["level"]
    assert parts["pumping"][:156].corr(truth[:156]) > 0.9
    responses = forecaster.responses(past).query("months == 120").groupby("driver")
    assert responses["response"].max()["pumping"] < 0 < responses["response"].min()["rain"]
    assert responses["memory"].max().max() < 48


def test_a_real_shutdown_is_simulated(real_data):
    table = pd.read_csv(real_data / "simulation/pump_shutdown.csv", parse_dates=["date"])
    model = Forecaster(step="day", coverage=0.95, settings={"forecasters": {"last_value": 1}}).fit(
        table[table["date"] < "2012"]
    )
    rows = model.simulate(table).assign(observed=table["test_level"]).dropna()
    assert np.sqrt(((rows["level"] - rows["observed"]) ** 2).mean()) <= 0.3
    assert rows["observed"].between(rows["lower"], rows["upper"]).mean() >= 0.8


def test_a_well_field_gets_one_limit_and_none_if_a_well_cannot_be_held():
    table = synthetic.Field(wells=3, months=96).table()
    table.loc[table["well"] == "synthetic-3", "pumping"] *= 0.5
    model = fitted(table)
    lower = (model.predict(table).groupby("well")["lower"].min() - 0.1).to_dict()
    found = model.pumping_limit(table, lower)
    assert found["field_rate"].tolist() == [found["rate"][:2].min()] * 2 + [found["rate"][2]]
    assert f"{found['well'][found['rate'][:2].idxmin()]} sets it" in found["field_note"][0]

    found = model.pumping_limit(table, lower | {"synthetic-1": 500})
    assert found["field_rate"].isna().tolist() == [True, True, False]
    assert "not even stopping" in found["field_note"][1] and f"{found['rate'][1]:,.0f} m³/d" in found["field_note"][1]


def test_of_a_head_and_a_depth_the_stricter_limit_holds():
    wells = pd.DataFrame({"reference": [100.0, 100.0]}, ["a", "b"])
    asked = Triggers(lower=95, max_depth={"a": 20, "b": 2}, upper=99, min_depth={"a": 3})
    assert limits(asked, wells) == ({"a": 95, "b": 98}, {"a": 97, "b": 99})


def test_a_limit_for_a_well_with_no_forecast_is_not_passed_over(forecaster, past):
    with pytest.warns(DataWarning, match="Not assessed.*synthetic-2"):
        forecaster.risk(past[past["well"] == "synthetic-1"], {"synthetic-1": 120, "synthetic-2": 120})
