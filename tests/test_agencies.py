"""Real exports, through the settings that the docs show. The expected values are in the files' raw text."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, phreatic

from phreatic import read_samples
from phreatic.pipeline.config import Config
from phreatic.tables import levels
from phreatic.tables.ions import IONS

RECIPES = ROOT / "configs" / "agencies"


@pytest.mark.parametrize(
    ("recipe", "well", "date", "column", "value", "count"),
    [
        ("usgs", "404618098504401", "1946-07-26", "level", 2041.00 * 0.3048, None),
        ("dinoloket_knmi", "B02H0089", "1953-03-14", "level", -0.16, 242),
        ("dinoloket_knmi", "B02H0089", "1951-01-12", "rain", 19.6, None),
        ("ehyd", "Lustenau", "1980-02-01", "level", 249.61, 504),
        ("ehyd", "Lustenau", "2021-12-30 07:00", "rain", 2.1, 18628),
        ("acea", "P25", "2006-03-14", "level", -22.18, 5184),
        ("acea", "P24", "2020-06-30", "pumping", 31878.144, 5025),
    ],
)
def test_values_match_the_raw_text(real_data, recipe, well, date, column, value, count):
    table = levels.inspect(Config.read(RECIPES / f"{recipe}.yaml").forecast.data, real_data / "exports").table
    series = table[table["well"] == well].set_index("date")[column].dropna()
    assert series[pd.Timestamp(date)] == pytest.approx(value)
    assert count in (None, len(series))


@pytest.mark.filterwarnings("ignore::phreatic.DataWarning")
def test_the_laboratory_sheet_needs_no_settings(real_data):
    table = read_samples(real_data / "exports/hindon_laboratory_sheet.csv").set_index("sample")
    tidy = pd.read_csv(real_data / "sources/hindon.csv", index_col="sample")
    np.testing.assert_allclose(table.loc[tidy.index, IONS], tidy[IONS], rtol=1e-3, atol=1e-3)
    assert table.loc["F 1.1", "fe"] == pytest.approx(0.04338637788)


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "first"), [("ehyd", "2022-01-01"), ("acea", "2020-07-01")])
def test_exports_run_through_to_a_forecast(real_data, tmp_path, recipe, first):
    shutil.copytree(real_data / "exports", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    tmp_path.chmod(0o755)
    shutil.copy(RECIPES / f"{recipe}.yaml", tmp_path)
    phreatic(tmp_path, "run", f"{recipe}.yaml")
    assert first in phreatic(tmp_path, "forecast", f"{recipe}.yaml")
