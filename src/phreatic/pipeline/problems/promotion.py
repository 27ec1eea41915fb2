"""Whether a new version should replace the champion: only if it is not materially worse, like with like."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from phreatic.pipeline.problems.study import Decision, Study
from phreatic.tables.panel import Panel

if TYPE_CHECKING:
    from phreatic.forecasting.forecaster import Forecaster

WORSE = 1.10  # error on the same rows
COLLAPSE = 1.5  # error as a share of the monthly mean's, each on its own test period
WORSE_BRIER = 0.05


def for_levels(new: Study, old: Study, panel: Panel) -> Decision:
    """Compare the two versions' tested models, from origins that come after the training of both.

    The champion itself has been refitted on part of any new test period, so it would always seem to win. The model
    that was tested when it was registered has not.
    """
    if (old.model.calendar_, old.model.horizon) != (new.model.calendar_, new.model.horizon) or not set(
        old.model.drivers_
    ) <= set(panel.names):
        return Decision(True, "the champion does not fit the config's step, horizon or drivers")
    # Corrupt data spoils the test rows for both models alike, but it also leaves nothing to beat a plain mean with.
    share, before = _share_of_plain(new), _share_of_plain(old)
    if share > max(COLLAPSE * before, 0.85):
        return Decision(
            False,
            f"its error is {share:.0%} of the monthly mean's, where the champion's was {before:.0%}; check the data",
        )
    since = max(new.tested.period_[1], old.tested.period_[1])
    wells = [well for well in new.tested.wells_ if well in old.tested.wells_]
    if not wells or not np.isfinite(panel.level[:, panel.numbers > since]).any():
        return Decision(True, "no readings are new to both versions")
    ratios = (_errors(new.tested, panel, since) / _errors(old.tested, panel, since)).dropna()
    ratio = float(np.exp(np.log(ratios).mean())) if len(ratios) else 1.0
    return Decision(
        ratio <= WORSE, f"its error is {ratio:.2f} times the champion's, on readings that neither was trained on"
    )


def _share_of_plain(study: Study) -> float:
    mse = study.tables["skill"].query("drivers == 'known'").pivot_table("rmse", "well", "model") + 1e-9
    return float(np.exp(np.log(mse["phreatic"] / mse["monthly_mean"]).mean()))


def _errors(model: "Forecaster", panel: Panel, since: int) -> pd.Series:
    from phreatic.forecasting import backtest

    skill = backtest.run(model, {}, panel, since)["skill"]
    return skill.groupby(["well", "drivers"])["rmse"].mean() + 1e-9


def for_sources(new: Study, old: Study) -> Decision:
    """Compare cross-validated Brier scores, on the analyses that both had where there are enough."""
    if set(new.model.classes_) != set(old.model.classes_) or not set(old.model.inputs_.columns) <= set(
        new.model.inputs_.columns
    ):
        return Decision(True, "the champion does not have the same sources or tracers")
    mine, theirs = (
        study.tables["folded"].query("model == 'phreatic'").groupby("analysis")["sse"].mean() for study in (new, old)
    )
    paired = (mine - theirs).dropna()
    if len(paired) >= 10:
        rise, error = paired.mean(), paired.sem()
    else:
        rise, error = mine.mean() - theirs.mean(), np.hypot(mine.sem(), theirs.sem())
    return Decision(
        bool(rise <= max(WORSE_BRIER, 1.5 * error)),
        f"its cross-validated Brier score is {rise:+.3f} against the champion's",
    )
