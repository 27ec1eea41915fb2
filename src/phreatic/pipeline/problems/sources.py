"""The identification problem's steps."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phreatic.identification import validation
from phreatic.identification.classifier import SourceClassifier
from phreatic.identification.inputs import Inputs, checked
from phreatic.identification.recipes import Recipe
from phreatic.pipeline.config import Identify
from phreatic.pipeline.problems import promotion
from phreatic.pipeline.problems.problem import Problem
from phreatic.pipeline.problems.study import Decision, Results, Study, metrics_of
from phreatic.pipeline.workspace import Workspace
from phreatic.reporting import sources
from phreatic.tables.errors import DataError, about, listed
from phreatic.tables.ions import DESCRIPTIONS, IONS, MINOR
from phreatic.tables.options import File
from phreatic.tables.reading import Note, Reading
from phreatic.tables.samples import inspect


class Sources(Problem):
    section, network, subject = "identify", "ga-elman", "samples"

    @property
    def options(self) -> Identify:
        assert self.config.identify
        return self.config.identify

    @property
    def recipe(self) -> Recipe:
        return SourceClassifier(**self.arguments()).checked_recipe()

    @property
    def columns(self) -> list[str]:
        return IONS + self.options.tracers

    def arguments(self) -> dict[str, Any]:
        return self.options.model_dump(include={"tracers", "settings"}) | {
            "seed": self.config.seed,
            "recipe": self.config.recipe,
        }

    def load(self, path: Path) -> SourceClassifier:
        return SourceClassifier.load(path)

    def read(self) -> Reading:
        return inspect(self.options.data, self.config.path.parent)

    def inputs(self) -> list[Any]:
        return self.options.data

    def read_new(self, path: Path, **own: Any) -> Reading:
        """Read new samples as the references are read, except for their `own` settings and columns that they lack."""
        mapped = self.options.data[0].model_dump(
            include={"columns", "unit", "decimal", "dayfirst", "missing"}, exclude_unset=True
        )
        return inspect(File(file=str(path), strict=False, **mapped | own), Path())

    def ingest(self, raw: Reading) -> Reading:
        with about(listed(entry.file for entry in self.options.data)):
            if missing := [name for name in self.columns if name not in raw.table or raw.table[name].isna().all()]:
                raise DataError(f"There is no {listed(missing)}. Add the column, or map it under `columns`.")
            self.split(raw.table)
        unused = raw.table.columns.difference([*self.columns, *DESCRIPTIONS, *MINOR])
        notes = list(raw.notes)
        if len(unused):
            notes.append(
                Note("", "", "left out", f"{listed(unused, 30)}: not inputs. Name any under `tracers` to use it.")
            )
        return Reading(raw.table.drop(columns=unused), notes, raw.wells)

    def summary(self, reading: Reading) -> pd.DataFrame:
        sources = reading.table.groupby("source")
        return sources[IONS].median().add_prefix("median ").assign(samples=sources.size()).reset_index()

    def split(self, data: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the training and the test samples."""
        samples = validation.usable(checked(data, self.columns))
        test = validation.held_out(samples, self.config.seed)
        return samples[~test], samples[test]

    def impute(self, data: pd.DataFrame) -> pd.DataFrame:
        train, test = self.split(data)
        samples = pd.concat([train.assign(period="train"), test.assign(period="test")]).sort_index()
        return samples.fillna(train[self.columns].median()).join(
            samples[self.options.tracers].isna().add_suffix("_filled")
        )

    def normalise(self, data: pd.DataFrame) -> pd.DataFrame:
        samples, inputs = self.impute(data), Inputs.fit(self.split(data)[0], self.columns, self.recipe.inputs)
        shares = [f"{ion}_share" for ion in IONS if inputs.kind == "chemical"]
        scaled = pd.DataFrame(inputs.scaled(samples), samples.index, IONS + shares + self.options.tracers)
        return samples.filter(["sample", "source", "period"]).join(scaled)

    def search(self, data: pd.DataFrame) -> SourceClassifier:
        train = self.split(data)[0]
        return SourceClassifier(**self.arguments()).fit(train, train["source"])

    def final(self, data: pd.DataFrame, tested: SourceClassifier) -> SourceClassifier:
        return SourceClassifier(**self.arguments()).fit(data, data["source"]) if self.recipe.refit else tested

    def judge(self, data: pd.DataFrame, new: Study, old: Study) -> Decision:
        return promotion.for_sources(new, old)

    def evaluate(self, data: pd.DataFrame, tested: SourceClassifier) -> Study:
        recipe, samples = self.recipe, validation.usable(data)
        answers = validation.answers(tested, *self.split(data))
        folded = validation.cross_validated(tested, samples, recipe.repeats)
        held, crossed = (validation.scores(part, samples["source"].nunique()) for part in (answers, folded))
        scores = pd.concat([held.assign(test="held out"), crossed.assign(test="cross-validated")], ignore_index=True)
        study = Study(
            self.final(data, tested),
            tested,
            {"scores": scores, "answers": answers, "folded": folded, "trials": pd.DataFrame()},
        )
        study.metrics = metrics_of(held, "test", validation.OURS) | metrics_of(crossed, "cv", validation.OURS)
        study.params = recipe.model_dump() | self.arguments()
        if network := tested.members_.get("elman"):
            curves = {"ga_elman": network["curve"], "plain_elman": network["plain"]["curve"]}
            generations = tested.generations_.set_index("generation")
            study.params["best_hidden"] = network["hidden"]
            study.series = {name: generations[name].to_dict() for name in ("best_fitness", "mean_fitness")}
            study.series |= {f"{name}/train_loss": dict(enumerate(curve.tolist(), 1)) for name, curve in curves.items()}
            losses = [
                pd.DataFrame({"model": k, "epoch": np.arange(len(v)) + 1, "loss": v.astype(float)})
                for k, v in curves.items()
            ]
            study.tables |= {
                "trials": tested.trials_,
                "generations": tested.generations_,
                "losses": pd.concat(losses, ignore_index=True),
            }
        return study

    def example(self, data: pd.DataFrame, model: SourceClassifier) -> tuple[pd.DataFrame, pd.DataFrame]:
        samples = validation.usable(data).drop(columns=["source", "split", "site", "date"], errors="ignore").head(3)
        return samples, model.identify(samples)

    def references(self, model: SourceClassifier) -> pd.DataFrame:
        return model.references_.assign(source=model.classes_[model.references_["y"]])

    def results(self, reading: Reading, study: Study, workspace: Workspace) -> Results:
        weights = study.model.weights_.rename_axis("member").reset_index()
        tables = study.tables | {"references": self.references(study.model), "weights": weights}
        notes = [note.message for note in reading.notes if note.kind == "repaired"] + study.model.notes_
        exports = {name: tables[table] for name, table in sources.EXPORTS.items()}
        return Results(sources.section(tables, notes), exports)
