"""Stored data opens whole, and output is safe to open."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

from phreatic import DataError, Forecaster, SourceClassifier, read_levels
from phreatic.pipeline import archive
from phreatic.tables.files import replacing, write_table

STORED = ROOT / "tests" / "fixtures" / "format-1"


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_models_of_format_1_give_the_answers_that_they_gave(recipe):
    levels, samples, expected = (
        pd.read_csv(STORED / "levels.csv"),
        pd.read_csv(STORED / "samples.csv"),
        json.loads((STORED / "answers.json").read_text())[recipe],
    )
    forecaster, classifier = (
        Forecaster.load(STORED / f"forecaster-{recipe}.zip"),
        SourceClassifier.load(STORED / f"classifier-{recipe}.zip"),
    )
    np.testing.assert_allclose(forecaster.predict(levels)[["level", "upper"]], expected["predict"], atol=1e-3)
    np.testing.assert_allclose(forecaster.simulate(levels)["upper"][-6:], expected["simulate"], atol=1e-3)
    np.testing.assert_allclose(classifier.predict_proba(samples), expected["predict_proba"], atol=1e-4)
    np.testing.assert_allclose(classifier.mixing(samples), expected["mixing"], atol=1e-4)


def test_an_archive_of_format_1_opens_and_a_newer_one_is_refused(tmp_path):
    issued = archive.read(STORED / "archive")
    assert (len(issued), issued["model_version"][0], issued["what_if"][0]) == (12, 1, False)
    write_table(issued.assign(format=2), tmp_path / "newer.parquet")
    with pytest.raises(DataError, match="Upgrade"):
        archive.read(tmp_path)


def test_a_newer_cut_or_other_model_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "newer", "w") as newer:
        newer.writestr("model.json", json.dumps({"format": 2, "kind": "Forecaster", "state": {}}))
    (tmp_path / "cut").write_bytes((STORED / "forecaster-paper.zip").read_bytes()[:-99])
    cases = {
        tmp_path / "newer": "Upgrade",
        tmp_path / "cut": "not a whole",
        STORED / "classifier-paper.zip": "not a Forecaster",
    }
    for path, message in cases.items():
        with pytest.raises(DataError, match=message):
            Forecaster.load(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "report").write_text("old")
    with pytest.raises(OSError), replacing(path) as partial:
        partial.write_text("half")
        raise OSError("No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_names_survive_every_output_and_are_no_formulas(tmp_path, suffix):
    table = pd.DataFrame(
        {"well": ["007", "=1+1", "J1/2", "泰安1号"], "date": pd.Timestamp("2020-01-01"), "level": -1.5}
    )
    write_table(table, path := tmp_path / f"out.{suffix}")
    pd.testing.assert_frame_equal(read_levels(path), table, check_dtype=False)
    if suffix == "csv":
        assert "\n'=1+1," in path.read_text("utf-8")
