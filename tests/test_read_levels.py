"""Files of levels as people really save them."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest
import xlwt
from conftest import TINY_LSTM
from hypothesis import given
from hypothesis import strategies as st

from phreatic import DataError, DataWarning, Forecaster, read_levels, synthetic
from phreatic.tables import cells, levels, quality
from phreatic.tables.panel import Panel
from phreatic.tables.steps import Calendar

pytestmark = pytest.mark.filterwarnings("ignore::phreatic.DataWarning")
CLEAN = "date,level,rain\n2001-01-01,12.5,30\n2001-02-01,12.25,41.5\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="levels.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        'Water authority\nExported: 2020-05-06\nWell 4, monthly\n"date","level","rain",,\n,m,mm,,\n"2001-01-01","12.5","30",,\n\n"2001-02-01","12.25","41.5",,\n',
        "sep=;\r\nDatum;Grundwasserstand [m ü. NN];Niederschlag\r\n01.01.2001;12,5;30\r\n01.02.2001;12,25;41,5\r\n;;\r\nSumme;;71,5\r\n",
        "# logger 7, site 2, battery 3.1, ok, ok\n DATE \tWater Level (cm)\tRainfall_in\n1 Jan 2001\t1,250.0\t1.1811024\n# checked\nFeb 1, 2001\t1,225.0\t1.6338583\nSource: us\n",
        "year,month,head,precipitation\r2001,2,12.25,41.5\r2001,1,12.5,30\r",
        "date   level  rain\n20010101   12.5  30\n20010201  12.25  41.5\n",
        ",date,level,rain,quality_flag,remark\n0,36892,12.5,30,1,ok\n1,36923,12.25,41.5,0,ok\n",
        "date,level,rain\n2001-01-01T00:00:00+01:00,12.5,30\ndate,level,rain\n2001-02-01 12:00 AM,12.25,41.5\n",
    ],
)
def test_untidy_files_read_as_the_clean_one(write, text):
    pd.testing.assert_frame_equal(read_levels(write(text)), read_levels(write(CLEAN)), rtol=1e-6)


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-8-sig", "utf-16"])
def test_chinese_headers_and_dates_in_any_encoding(write, encoding):
    path = write("日期,水位(m),降雨量\n2001年1月,12.5,30\n2001年2月,12.25,41.5\n", "chinese.csv", encoding)
    pd.testing.assert_frame_equal(read_levels(path), read_levels(write(CLEAN)))


def test_all_seven_of_the_papers_drivers_are_recognised_in_chinese(write):
    table = read_levels(
        write(
            "年月,地下水位/m,蒸发量/mm,降水量（mm）,平均气温(℃),气压(hPa),相对湿度(%),日照时数(h),开采量(万m³/d)\n2001-01,1,2,3,4,5,6,7,8\n"
        )
    )
    expected = {
        "level": 1,
        "evaporation": 2,
        "rain": 3,
        "temperature": 4,
        "pressure": 5,
        "humidity": 6,
        "sunshine": 7,
        "pumping": 80_000,
    }
    assert table.iloc[0, 2:].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("dates", [("2021-02-01", "2021-03-01"), ("2021-02-28", "2021-03-31")])
@pytest.mark.parametrize("unit", ["m3", "m³/month"])
def test_monthly_volumes_become_rates(write, dates, unit):
    table = read_levels(write(f"date,level,pumping ({unit})\n{dates[0]},1,2800\n{dates[1]},2,3100\n"))
    assert Panel.of(table, Calendar()).table()["pumping"].tolist() == pytest.approx([100, 100])


def test_a_repeated_row_counts_once_and_a_conflict_names_both_lines(write):
    assert read_levels(write(CLEAN + "2001-01-01,12.5,30\n"))["rain"].sum() == 71.5
    with pytest.raises(DataError, match="levels.csv.*30 in row 2 but 9 in row 4"):
        read_levels(write(CLEAN + "2001-01-01,12.5,9\n"))


def test_overlapping_files_change_only_what_they_revise(write):
    def months(first, last, rain=10):
        return "date,level,rain\n" + "".join(
            f"2020-{m:02}-01,1,{rain if m == 5 else 10}\n" for m in range(first, last + 1)
        )

    first, second = write(months(1, 6), "a.csv"), write(months(4, 7), "b.csv")
    assert read_levels([first, second, second])["rain"].tolist() == [10] * 7
    write(months(4, 7, 12), "b.csv")
    with pytest.warns(DataWarning, match="revises rain on 2020-05-01"):
        assert read_levels(first.parent / "*.csv")["rain"].sum() == 72


def test_files_of_different_wells_are_not_taken_for_revisions(write):
    for name in "1", "2":
        path = write("date,level\n" + "".join(f"{2000 + year}-01-01,{name}\n" for year in range(20)), f"J{name}.csv")
    with pytest.raises(DataError, match="{file}"):
        read_levels(path.parent / "*.csv")
    assert read_levels(path.parent / "*.csv", well="{file}").groupby("well")["level"].mean().to_dict() == {
        "J1": 1,
        "J2": 2,
    }


def test_day_and_month_are_proven_or_asked_for(write):
    assert read_levels(write("date,level\n03/04/2020,1\n25/04/2020,2\n"))["date"][0] == pd.Timestamp("2020-04-03")
    assert read_levels(write("date,level\n03/04/2020,1\n04/25/2020,2\n"))["date"][0] == pd.Timestamp("2020-03-04")
    with pytest.raises(DataError, match="line 2 has '03/04/2020'.*`dayfirst`"):
        read_levels(path := write("date,level\n03/04/2020,1\n"))
    assert read_levels(path, dayfirst=False)["date"][0] == pd.Timestamp("2020-03-04")


def test_rain_in_metres_a_day_converts_if_declared_and_is_named_if_not(write):
    path = write("date,level,rain\n" + "".join(f"{day.date()},1,0.002\n" for day in pd.date_range("2020", periods=400)))
    assert read_levels(path, columns={"rain": {"unit": "m/d"}})["rain"].tolist() == pytest.approx([2] * 400)
    with pytest.warns(DataWarning, match="rain totals 0.73. mm a year"):
        read_levels(path)


def test_a_depth_below_a_reference_gives_the_same_forecast_as_the_head(tmp_path):
    heads = synthetic.example_levels()[["date", "level", "rain"]]
    heads.assign(level=(214 - heads["level"]).round(2)).rename(columns={"level": "depth"}).to_csv(
        tmp_path / "d.csv", index=False
    )
    reading = levels.inspect("d.csv", tmp_path, {"columns": {"depth": {"reference": 214}}})
    model = Forecaster(settings=TINY_LSTM).fit(heads)
    pd.testing.assert_frame_equal(model.predict(reading.table), model.predict(heads))
    assert reading.wells["datum"].item() == "head (m): 214 m minus the depth"
    np.testing.assert_allclose(read_levels(tmp_path / "d.csv")["level"], heads["level"] - 214, atol=1e-9)


def test_a_depth_that_is_called_a_level_is_flagged():
    table = synthetic.Field().table()
    assert quality.flags(table) == []
    assert "as a depth would" in quality.flags(table.assign(level=-table["level"]))[0].message


def test_other_layouts_give_the_long_table(tmp_path):
    long = synthetic.Field(wells=2, months=24).table()[["well", "date", "level"]]
    long.pivot(index="date", columns="well", values="level").to_excel(tmp_path / "wide.xlsx")
    across = long.assign(year=long["date"].dt.year, month=long["date"].dt.strftime("%b")).pivot(
        index=["well", "year"], columns="month", values="level"
    )
    across.assign(Mean=across.mean(axis=1)).to_excel(tmp_path / "across.xlsx")  # with the wells in merged cells
    long.set_index("date").to_parquet(tmp_path / "long.parquet")
    for name in "wide.xlsx", "across.xlsx", "long.parquet":
        pd.testing.assert_frame_equal(read_levels(tmp_path / name), long, check_dtype=False)


def test_an_old_workbook_with_a_notes_sheet(tmp_path, write):
    book = xlwt.Workbook()
    book.add_sheet("Notes").write(0, 0, "Read by hand")
    sheet, as_date = book.add_sheet("Data"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for r, row in enumerate(
        [("date", "level", "rain"), (datetime.date(2001, 1, 1), 12.5, 30), ("2001-02-01", "12,25", 41.5)]
    ):
        for c, cell in enumerate(row):
            sheet.write(r + 2, c + 1, cell, *[as_date] * isinstance(cell, datetime.date))
    book.save(tmp_path / "old.xls")
    pd.testing.assert_frame_equal(read_levels(tmp_path / "old.xls"), read_levels(write(CLEAN)))


def test_drivers_in_other_files_and_steps_are_shared_or_kept_by_well(write):
    wells = write("well,date,level\nA,2021-02-10,1\nB,2021-02-20,2\n")
    rain = write("station,date,rain\n" + "".join(f"airport,2021-02-{day:02},2\n" for day in range(1, 29)), "rain.csv")
    pumping = write("well,date,pumping (L/s)\nA,2021-02-01,1\nB,2021-02-01,2\n", "pumping.csv")
    monthly = Panel.of(read_levels([wells, rain, pumping]), Calendar()).table()
    np.testing.assert_allclose(monthly[["level", "rain", "pumping"]], [[1, 56, 86.4], [2, 56, 172.8]])


def test_well_names_are_distinct_and_unchanged(write):
    names = ["J1/2", "J1_2", "007", "7", "泰安1号", "NA", "#3", "=1+1"]
    assert set(
        read_levels(write("well,date,level\n" + "".join(f"{name},2020-01-01,1\n" for name in names)))["well"]
    ) == set(names)


def test_faults_are_flagged_by_date_and_raw_values_are_kept(tmp_path):
    table = pd.DataFrame({"date": pd.date_range("2000", periods=180, freq="MS")})
    table["level"] = (
        50 + 0.6 * np.sin(np.arange(180) * np.pi / 6) + np.random.default_rng(0).normal(0, 0.1, 180)
    ).round(2)
    table.loc[10, "level"] = -9999
    table.loc[30, "level"] += 4
    table.loc[60:77, "level"] += 3
    table.loc[120:131, "level"] = table["level"][120]
    table.to_csv(tmp_path / "faults.csv", index=False)
    with pytest.warns(DataWarning) as caught:
        read = read_levels(tmp_path / "faults.csv")
    said = " ".join(str(warning.message) for warning in caught)
    assert re.search(
        r"-9999 is taken as missing.*Spike on 2002-07-01.*step on 2005-01-01 .*, 2006-07-01.*2010-01-01 to 2010-12-01",
        said,
    )
    assert read["level"].tolist() == table["level"].drop(10).tolist()


def test_stale_wells_and_driver_gaps_are_reported():
    table = synthetic.Field(wells=2, months=48).table()
    table = table[(table["well"] == "synthetic-1") | (table["date"] < "2004-11")].assign(
        rain=lambda t: t["rain"].mask(t.index == 5)
    )
    assert [(note.well, note.message[:31]) for note in quality.flags(table)] == [
        ("synthetic-2", "Stale: last read on 2004-10-01,")
    ]
    assert any(
        "rain is missing" in note.message and "2001-06" in note.message
        for note in quality.gaps(Panel.of(table, Calendar()))
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("Title\ndate,level\n", "no rows"),
        ("date,rain\n2001-01-01,3\n", "no level"),
        ("when,level\n2001-01-01,3\n", "No date column"),
        (CLEAN + "2001-03-01,12.x,3\n", "Line 4 has '12.x' for level"),
        (CLEAN + "2001-02-30,12,3\n", "Line 4 has '2001-02-30'"),
        (CLEAN + ",12,3\n", "Line 4 has '' for its date"),
        (CLEAN + "2001-03-01,12,5,3\n", "Line 4 has more fields"),
        (CLEAN + "2901-03-01,12,5\n", "mistyped"),
        (CLEAN + '2001-03-01,"12,3\n', "stray separator or quote"),
        ('date,level\n2001-01-01,"1,234"\n', "`decimal`"),
        ("date,level (furlongs)\n2001-01-01,1\n", "furlongs"),
        ("date,level,level\n2001-01-01,1,2\n", "could each be the level"),
        ("date,depth\n2001-01-01,-22\n", "every value is negative"),
    ],
)
def test_bad_or_ambiguous_files_name_the_file_the_place_and_the_cause(write, text, message):
    with pytest.raises(DataError, match=f"levels.csv.*{re.escape(message)}"):
        read_levels(write(text))


def test_limits_and_broken_files_are_refused(write, monkeypatch):
    for name in "broken.xlsx", "broken.parquet":
        with pytest.raises(DataError, match="cannot be read"):
            read_levels(write(CLEAN, name))
    monkeypatch.setattr(cells, "MOST_ROWS", 2)
    with pytest.raises(DataError, match="past the limit of 2"):
        read_levels(write(CLEAN))


@given(
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."), ("|", ".")]),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d %H:%M", "%d-%b-%Y", "%Y%m%d", "%B %d %Y"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "NA", "-9999", "#N/A", "-"]), st.sampled_from([str.upper, str.title]), st.integers(0, 3), st.integers(0, 99),
)  # fmt: skip
def test_tables_in_random_conventions_read_back_equal(
    tmp_path_factory, marks, spelling, encoding, end, gap, case, titles, seed
):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"well": "Müller 3", "date": pd.date_range("1999-12-01", periods=20, freq="5D")})
    table = table.assign(
        level=random.normal(0, 300, 20).round(3),
        rain=np.where(random.random(20) < 0.2, np.nan, random.gamma(1, 9, 20).round(1)),
    )
    text = table.rename(columns=case).to_csv(
        sep=marks[0], decimal=marks[1], date_format=spelling, na_rep=gap, index=False
    )
    path = tmp_path_factory.mktemp("random") / "table.txt"
    path.write_bytes(("Groundwater report, 2020\n" * titles + text).replace("\n", end).encode(encoding))
    pd.testing.assert_frame_equal(read_levels(path), table, check_dtype=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Date,BH1 depth (m),BH2 DTW (ft)\n2020-01-01,5,10", {"BH1": -5, "BH2": -3.048}),
        ("日期,1号井埋深(m),2号井水位(m)\n2020-01-01,5,6", {"1号井": -5, "2号井": 6}),
        ("Date,BH1,BH2,Average\n,ft,m bgl,\n2020-01-01,10,6,8", {"BH1": 3.048, "BH2": -6}),
        ("Date,Depth to water (m),\n,BH1,BH2\n2020-01-01,5.5,6.5", {"BH1": -5.5, "BH2": -6.5}),
        (",1号井,,2号井,\n日期,埋深(m),水位(m),埋深(m),水位(m)\n2020-01-01,5,95,6,94", {"1号井": 95, "2号井": 94}),
        ("Depth to water in feet\nDate,A,B\n2020-01-01,10,0", {"A": -3.048, "B": 0}),
        ("Date,Water Level (ft bls)\n2020-01-01,10", {"well": -3.048}),
        ("日期,水位（埋深，cm）\n2020-01-01,500", {"well": -5}),
        ("日期,水位(埋深)\n2020-01-01,5", {"well": -5}),
        ("单位:cm\n日期,埋深\n2020-01-01,500", {"well": -5}),
        ("Well depth: 30 ft\nDate,Level\n2020-01-01,5", {"well": 5}),
        ("Date,Depth,TOC elevation (m)\n2020-01-01,5,100", {"well": 95}),
    ],
)
def test_depths_and_units_are_found_wherever_they_are_stated(write, text, expected):
    assert read_levels(write(text)).set_index("well")["level"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Depth to water below ground\nDate,Level\n2020-01-01,5", "title speaks of depths"),
        ("Date,Depth (ft),Ground level\n2020-01-01,5,100", "Ground level has no unit"),
        ("Date,Heathrow (mm),Kew (mm)\n2020-01-01,5,6", "`values`"),
        ("Year,Oct,Nov,Dec,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep\n2020" + ",1" * 12, "Water year"),
    ],
)
def test_a_doubtful_meaning_is_asked_for(write, text, message):
    with pytest.raises(DataError, match=message):
        read_levels(write(text))


def test_water_years_and_months_written_as_decimals(write):
    table = read_levels(write("Water year,Oct,Nov,Dec,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep\n2020" + ",1" * 12))
    assert table["date"].tolist() == list(pd.date_range("2019-10", periods=12, freq="MS"))
    assert read_levels(write("年月,水位\n2019.09,5\n2019.1,6\n2019.11,7"))["date"].dt.month.tolist() == [9, 10, 11]


def test_unrecognised_columns_beside_known_levels_are_drivers(write):
    table = read_levels(
        [write(CLEAN), write("Date,RR,lake_level\n2001-01-01,1.5,2.5\n2001-02-01,2.5,3.5", "weather.csv")]
    )
    assert list(table) == ["well", "date", "level", "lake_level", "rain", "rr"]
