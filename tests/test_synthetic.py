import numpy as np
import pandas as pd
from conftest import ROOT

from phreatic import synthetic
from phreatic.tables.ions import charge_balance


def test_the_example_is_shaped_like_the_papers_data_and_is_what_ships():
    levels, samples = synthetic.example_levels(), synthetic.samples()
    assert levels.shape == (192, 10)
    assert levels["date"][levels["level"].isna()].dt.strftime("%Y-%m").tolist() == [
        f"2007-{m:02}" for m in range(7, 13)
    ]
    assert (len(samples), samples["source"].nunique()) == (26, 3)
    assert np.abs(charge_balance(samples)).max() < 0.1
    pd.testing.assert_frame_equal(
        pd.read_csv(ROOT / "data" / "synthetic_levels.csv", parse_dates=["date"]), levels, check_dtype=False
    )
    pd.testing.assert_frame_equal(pd.read_csv(ROOT / "data" / "synthetic_samples.csv"), samples)


def test_less_pumping_raises_the_level_gradually_and_only_afterwards():
    field = synthetic.Field()
    rise = (field.table(0.8, "2010")["level"] - field.table()["level"]).to_numpy()
    assert np.abs(rise[:108]).max() < 1e-9
    assert 0 < rise[108] < rise[110] < rise[120]
