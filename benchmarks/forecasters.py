"""Fitting and backtesting the 40-well German network, beside Pastas and neuralforecast: python benchmarks/forecasters.py DATA"""

import logging
import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import protocol

from phreatic import Forecaster, synthetic

DRIVERS = ["rain", "temperature", "humidity"]


def coming(history, future):
    """Return the next year's drivers: as given, or else each calendar month's mean."""
    if future is not None:
        return future
    dates = pd.DataFrame({"date": pd.date_range(history["date"].max(), periods=protocol.HORIZON + 1, freq="MS")[1:]})
    means = history.groupby(["well", history["date"].dt.month.rename("month")])[DRIVERS].mean().reset_index()
    return dates.assign(month=dates["date"].dt.month).merge(means).drop(columns="month").sort_values(["well", "date"])


class Pastas:
    """Linear recharge, a gamma response and AR noise: made as quick as we can, with a month as one time step."""

    def fit(self, history):
        import pastas

        pastas.set_log_level("ERROR")
        self.models = {}
        for well, rows in history.groupby("well"):
            rows = rows.set_axis(pd.date_range("2000", periods=len(rows)))
            model = pastas.Model(rows["level"].dropna())
            pastas.RechargeModel(
                model=model, prec=rows["rain"] / 100, evap=self.demand(rows), rfunc=pastas.Gamma(), name="r"
            )
            pastas.ArNoiseModel(model=model)
            model.solve(report=False, warmup=120)
            self.models[well] = model.parameters["optimal"], model.get_block_response("r").to_numpy()
        return self

    @staticmethod
    def demand(rows):
        return (rows["temperature"] + 5).clip(lower=0) / 25

    def predict(self, history, future):
        """Convolve with the fitted response here, which is quicker than giving Pastas new stresses at every origin."""
        future, tables = dict(list(coming(history, future).groupby("well"))), []
        for well, rows in history.groupby("well"):
            (fitted, response), both = self.models[well], pd.concat([rows, future[well]])
            recharge = (both["rain"] / 100 + fitted["r_f"] * self.demand(both)).to_numpy()
            level = (
                np.convolve(np.pad(recharge, (120, 0), "mean"), response)[120 : 120 + len(both)] + fitted["constant_d"]
            )
            errors = (rows["level"].to_numpy() - level[: len(rows)])[rows["level"].notna()]
            fading = np.exp(-np.arange(1, protocol.HORIZON + 1) / fitted["noise_alpha"])
            tables.append(future[well][["well", "date"]].assign(level=level[len(rows) :] + errors[-1] * fading))
        return pd.concat(tables)


class PastasDaily(Pastas):
    """The same model as its manual runs it: daily stresses, and Pastas's own simulation from each origin."""

    def model(self, rows):
        import pastas

        days = pd.date_range(rows["date"].min(), rows["date"].max() + pd.offsets.MonthEnd())
        daily = rows.set_index("date").reindex(days, method="ffill")
        model = pastas.Model(rows.set_index("date")["level"].dropna().shift(14, "D"))
        pastas.RechargeModel(
            model=model, prec=daily["rain"] / 30, evap=3 * self.demand(daily), rfunc=pastas.Gamma(), name="r"
        )
        pastas.ArNoiseModel(model=model)
        return model

    def fit(self, history):
        __import__("pastas").set_log_level("ERROR")
        self.models = {well: self.model(rows) for well, rows in history.groupby("well")}
        for model in self.models.values():
            model.solve(report=False)
        return self

    def predict(self, history, future):
        future, tables = dict(list(coming(history, future).groupby("well"))), []
        for well, rows in history.groupby("well"):
            fitted, dates = self.models[well].parameters["optimal"], future[well]["date"] + pd.Timedelta(days=14)
            model = self.model(pd.concat([rows, future[well]]))
            read = model.oseries.series
            level = model.simulate(fitted.to_numpy(), tmin=read.index[-1], tmax=dates.max())
            fading = np.exp(-(dates - read.index[-1]).dt.days.to_numpy() / fitted["noise_alpha"])
            level = level[dates].to_numpy() + (read.iloc[-1] - level.iloc[0]) * fading
            tables.append(future[well][["well", "date"]].assign(level=level))
        return pd.concat(tables)


class Nhits:
    """N-HiTS over all wells, with future drivers and early stopping."""

    @staticmethod
    def named(table):
        return table.rename(columns={"well": "unique_id", "date": "ds", "level": "y"})

    def filled(self, history):
        level = history.groupby("well")["level"]
        return self.named(
            history.assign(
                level=level.ffill().fillna(level.transform("mean")), available_mask=history["level"].notna() * 1.0
            )
        )

    def fit(self, history):
        from neuralforecast import NeuralForecast
        from neuralforecast.models import NHITS

        quiet = {
            "logger": False,
            "enable_progress_bar": False,
            "enable_model_summary": False,
            "enable_checkpointing": False,
        }
        network = NHITS(
            protocol.HORIZON,
            24,
            futr_exog_list=DRIVERS,
            scaler_type="standard",
            early_stop_patience_steps=2,
            val_check_steps=50,
            **quiet,
        )
        self.model = NeuralForecast([network], "MS")
        self.model.fit(self.filled(history), val_size=24)
        return self

    def predict(self, history, future):
        table = self.model.predict(self.filled(history), futr_df=self.named(coming(history, future)))
        return table.rename(columns={"unique_id": "well", "ds": "date", "NHITS": "level"})


def backtest(make, table):
    """Return the seconds after imports and compiling, and the backtest's rows."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    if make is Forecaster:
        Forecaster(settings={"epochs": 1}).fit(synthetic.Field(months=48).table())
    elif issubclass(make, Pastas):
        make().fit(table[table["well"] == table["well"].iloc[0]])
    else:
        __import__("neuralforecast.models")
    start = time.perf_counter()
    rows = protocol.backtest(make, table)
    return time.perf_counter() - start, rows


if __name__ == "__main__":
    table = protocol.read(Path(sys.argv[1]) / "outlook/germany/network.csv")
    halves = [table[table["well"].isin(wells)] for wells in np.array_split(table["well"].unique(), 2)]
    print("| | seconds | RMSE, drivers known | unknown |")
    for make in Forecaster, Pastas, PastasDaily, Nhits:
        parts = halves if issubclass(make, Pastas) else [table]  # Pastas gets a process a core.
        with ProcessPoolExecutor(len(parts), multiprocessing.get_context("spawn")) as pool:
            seconds, rows = zip(*pool.map(backtest, [make] * len(parts), parts), strict=True)
        rows = pd.concat(rows).assign(squared=lambda r: ((r["level"] - r["observed"]) / r["spread"]) ** 2)
        rmse = (
            (rows.groupby(["mode", "well", "lead"])["squared"].mean() ** 0.5)
            .groupby("mode")
            .agg(protocol.geometric_mean)
        )
        print(f"| {make.__name__} | {np.mean(seconds):.1f} | {rmse['known']:.3f} | {rmse['blind']:.3f} |", flush=True)
