"""Readings at any interval become steps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phreatic import DataError
from phreatic.tables.panel import Panel, checked
from phreatic.tables.steps import Calendar


def panel(step="month", **columns):
    return Panel.of(checked(pd.DataFrame(columns), ("date",)), Calendar(step))


def test_rain_is_summed_and_the_rest_averaged():
    table = panel(date=pd.date_range("2021-01-01", "2021-02-28"), rain=2.0, pumping=np.arange(59.0)).table()
    assert table["rain"].tolist() == pytest.approx([62, 56])
    assert table["pumping"].tolist() == pytest.approx([15, 44.5])


def test_irregular_levels_are_averaged_and_an_empty_month_stays_missing():
    level = panel(date=["2020-01-03", "2020-01-29", "2020-03-11"], level=[1.0, 2.0, 5.0]).level
    np.testing.assert_array_equal(level, [[1.5, np.nan, 5]])


@pytest.mark.parametrize(("missing", "total"), [(12, np.nan), (3, 60)])
def test_missing_days_do_not_make_a_dry_month(missing, total):
    rain = np.full(91, 2.0)
    rain[35 : 35 + missing] = np.nan
    result = panel(date=pd.date_range("2021-03-01", periods=91), rain=rain)
    np.testing.assert_allclose(result.drivers[0, :2, 0], [62, total])
    assert result.scaled[0, :2, 0].tolist() == [False, missing == 3]


def test_a_record_may_go_from_monthly_to_daily():
    dates = pd.date_range("2020-01-01", periods=12, freq="MS").append(pd.date_range("2021-01-01", "2021-02-28"))
    np.testing.assert_allclose(panel(date=dates, rain=[50.0] * 12 + [1.0] * 59).drivers.ravel(), [50] * 12 + [31, 28])


def test_monthly_values_are_spread_over_days():
    dates = pd.date_range("2021-02-01", "2021-03-31")
    table = panel(
        "day", date=dates, rain=pd.Series({dates[0]: 28.0, dates[28]: 62.0}).reindex(dates).to_numpy()
    ).table()
    np.testing.assert_allclose(table["rain"], [1] * 28 + [2] * 31)


def test_weekly_totals_are_spread_over_days():
    rain = panel("day", date=pd.date_range("2021-02-01", periods=4, freq="7D"), rain=[7.0, 14, 0, 7]).drivers.ravel()
    np.testing.assert_allclose(rain, [1] * 7 + [2] * 7 + [0] * 7 + [1])


@given(st.sampled_from(["h", "6h", "D"]), st.sampled_from(["month", "week", "day"]), st.integers(0, 99))
def test_totals_are_conserved(frequency, step, seed):
    dates = pd.date_range("2021-02-01", "2021-11-01", freq=frequency)[:-1]  # whole months and whole weeks
    rain = np.random.default_rng(seed).gamma(0.3, 3, len(dates))
    assert panel(step, date=dates, rain=rain).drivers.sum() == pytest.approx(rain.sum())


def test_a_repeated_row_counts_once_and_a_conflict_names_both_rows():
    assert checked(pd.DataFrame({"date": ["2020-01-01"] * 2, "rain": [5, 5]}), ("date",))["rain"].tolist() == [5]
    with pytest.raises(DataError, match="5 in row 0 but 9 in row 1"):
        panel(date=["2020-01-01"] * 2, rain=[5, 9])


def test_a_mistyped_year_is_refused():
    with pytest.raises(DataError, match="2920.*mistyped"):
        panel(date=["2020-01-01", "2920-02-01"], level=[1, 2])


def test_flags_and_identifiers_are_not_drivers():
    result = panel(date=["2020-01-01"], level=1, quality_flag=1, station_id=7, rain_flag=0, x=3, remark="dry", tide=0.4)
    assert result.names == ["tide"]
