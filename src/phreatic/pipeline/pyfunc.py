"""The code behind a registered model. MLflow stores this file with each version, so it uses public names only."""

from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import phreatic


class Champion(PythonModel):
    """Takes a history and returns its forecast, or takes samples and returns their verdicts."""

    _skip_type_hint_validation = True  # The signature is given explicitly.

    def load_context(self, context: Any) -> None:
        kind = context.model_config["estimator"]
        model = getattr(phreatic, kind).load(context.artifacts["model"])
        self.answer = model.predict if kind == "Forecaster" else model.identify

    def predict(self, context: Any, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        return self.answer(model_input)


set_model(Champion())
