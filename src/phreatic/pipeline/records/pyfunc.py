"""The code behind a registered model. MLflow stores this file with each version, so it uses public names only."""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import phreatic


class Champion(PythonModel):
    """Takes a history and returns its forecast, or takes samples and returns their verdicts."""

    def load_context(self, context: Any) -> None:
        kind = context.model_config["estimator"]
        model = getattr(phreatic, kind).load(context.artifacts["model"])
        self.answer = model.predict if kind == "Forecaster" else model.identify

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return self.answer(model_input)


set_model(Champion())
