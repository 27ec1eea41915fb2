"""The champion's verdicts."""

from pathlib import Path

import pandas as pd

from phreatic.pipeline.config import Config
from phreatic.pipeline.problems.sources import Sources
from phreatic.pipeline.publish import write_page
from phreatic.pipeline.serving.champion import Champion, even_if_unwritten
from phreatic.reporting.sources import verdict_page
from phreatic.tables.reading import Reading


class Verdicts(Champion[Sources]):
    def __init__(self, config: Config) -> None:
        super().__init__(Sources(config))

    def identify(self, samples: pd.DataFrame) -> tuple[int, pd.DataFrame, pd.DataFrame]:
        """Return the version, its verdicts with each source's fraction, and the fractions' ranges."""
        number, model = self.current()
        verdicts, ranges = model.assess(samples)
        fractions = pd.DataFrame(
            ranges["fraction"].to_numpy().reshape(-1, len(model.classes_)), ranges.index.unique(), model.classes_
        )
        table = verdicts.join(fractions[verdicts["verdict"][fractions.index] != "unknown"].add_prefix("fraction_"))
        analyses = samples.reindex(columns=model.inputs_.columns).astype(float)
        self._archive(number, analyses, table.astype({"sample": str}).join(analyses))
        return number, table, ranges

    def report(self, path: Path, reading: Reading) -> tuple[pd.DataFrame, Path | None]:
        """Return the verdicts on a file of samples, and the page that was written about them."""
        samples, config = reading.table, self.problem.config
        number, verdicts, ranges = self.identify(samples)
        model = self._loaded[1]
        context = verdict_page(self.problem.references(model), samples, verdicts, ranges)
        context |= {"file": path.name, "model": f"{self.problem.name} version {number}", "notes": model.notes_}
        page = self.workspace.reports / f"{config.name}-verdicts-{path.stem}.html"
        with even_if_unwritten("written as a page"):
            return verdicts, write_page(page, "verdicts.html", config, **context)
        return verdicts, None
