import numpy as np
import pandas as pd
import pytest
from conftest import TINY_ELMAN
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from phreatic import DataError, DataWarning, SourceClassifier, synthetic
from phreatic.identification import folds, members, validation
from phreatic.identification.recipes import RECIPES
from phreatic.tables.ions import IONS

S = {"ca": 40.08, "mg": 12.15, "na_k": 22.99, "cl": 35.45, "so4": 48.03, "hco3": 122.03}
QUICK = TINY_ELMAN | {"blend": {"elman": 1, "discriminant": 1}}


def tiny(**settings):
    return SourceClassifier(settings=QUICK, **settings)


@pytest.fixture(scope="module")
def fresh():
    return synthetic.samples(dict.fromkeys(synthetic.AQUIFERS, 60), seed=9)


def test_new_samples_of_known_sources_are_identified(classifier, fresh):
    verdicts = classifier.identify(fresh)
    named = verdicts["verdict"] == "identified"
    assert named.mean() > 0.9
    assert (verdicts["source"] == fresh["source"])[named].all()
    assert verdicts["reasons"][named].str.contains(r"is (?:high|low).*Nearest references: synthetic-").all()
    np.testing.assert_allclose(classifier.predict_proba(fresh).sum(1), 1)


def test_acid_old_workings_water_is_unknown(classifier):
    acid = pd.DataFrame([[160, 620, 300, 35, 0, 3000]], columns=IONS)
    verdict = classifier.identify(acid).iloc[0]
    assert verdict["verdict"] == "unknown"
    assert pd.isna(verdict["source"])
    assert not classifier.mixing_ranges(acid)["identifiable"].any()


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
def test_blends_are_mixtures_with_fractions_and_ranges(classifier, fresh, share):
    first, second = (fresh.loc[fresh["source"] == source, IONS].to_numpy() for source in ("limestone", "sandstone"))
    blends = pd.DataFrame(share * first + (1 - share) * second, columns=IONS)
    fractions, ranges = classifier.mixing(blends), classifier.mixing_ranges(blends).query("source == 'limestone'")
    assert (classifier.identify(blends)["verdict"] == "mixture").mean() >= 0.95
    assert ((fractions["limestone"] - share).abs() < 0.12).mean() >= 0.8  # Alluvium lies near these blends.
    assert (fractions["limestone"] - share).abs().mean() < 0.08
    assert ((ranges["lower"] <= share) & (share <= ranges["upper"])).mean() >= 0.85
    assert (fractions >= 0).all(axis=None)
    np.testing.assert_allclose(fractions.sum(axis=1), 1)


def test_order_and_company_change_no_verdict(classifier, fresh):
    together = classifier.identify(fresh[::20])
    pd.testing.assert_frame_equal(classifier.identify(fresh[::20][::-1])[::-1], together)
    pd.testing.assert_frame_equal(pd.concat(classifier.identify(fresh.loc[[n]]) for n in together.index), together)


def test_the_balance_counts_minor_ions_and_a_missing_ion_is_named(classifier):
    verdicts = classifier.identify(pd.DataFrame([S, S | {"f": 19.0}, S | {"hco3": np.nan}]))
    np.testing.assert_allclose(verdicts["charge_balance"], [0, -11.1, np.nan], atol=0.05)
    assert verdicts["reasons"].str.contains("charge balance is -11.1%").tolist() == [False, True, False]
    assert verdicts["water_type"][0] == "Ca-HCO3"
    assert (verdicts["verdict"][2], "incomplete: HCO3" in verdicts["reasons"][2]) == ("unknown", True)
    with pytest.raises(DataError, match="incomplete: hco3"):
        classifier.predict(pd.DataFrame([S]).drop(columns="hco3"))


def test_a_scarce_source_is_named_and_never_identified(fresh):
    few = synthetic.samples({"limestone": 10, "sandstone": 3, "alluvium": 10})
    with pytest.warns(DataWarning, match="sandstone has too few samples"):
        model = tiny().fit(few[IONS], few["source"])
    assert "identified" not in set(model.identify(pd.concat([few, fresh]).query("source == 'sandstone'"))["verdict"])


def test_twin_aquifers_are_reported_and_ambiguous(fresh):
    twins = synthetic.samples({"limestone": 60, "sandstone": 15})
    twins.loc[:59:2, "source"] = "dolomite"
    with pytest.warns(DataWarning, match="cannot reliably tell dolomite from limestone"):
        verdicts = tiny().fit(twins[IONS], twins["source"]).identify(fresh.query("source == 'limestone'"))
    unsure = verdicts[verdicts["verdict"] == "ambiguous"]
    assert len(unsure) > 0.85 * len(verdicts)
    assert (unsure["candidates"].str.contains("dolomite") & unsure["candidates"].str.contains("limestone")).all()


def test_a_mislabelled_reference_is_named(samples):
    with pytest.warns(DataWarning, match=r"mislabelled: synthetic-1 \(sandstone, but like limestone"):
        tiny().fit(samples, samples["source"].mask(samples.index == 0, "sandstone"))


def test_a_named_tracer_separates_what_the_ions_cannot():
    twins = synthetic.samples({"limestone": 60})
    deep = twins.index % 2 == 0
    twins["d18o"] = np.where(deep, -11, -8) + np.random.default_rng(0).normal(0, 0.3, 60)
    assert tiny(tracers=["d18o"]).fit(twins[:40], deep[:40]).score(twins[40:], deep[40:]) == 1


@pytest.mark.parametrize("first", [FunctionTransformer(), StandardScaler()])
def test_it_works_in_scikit_learn(samples, first):
    assert cross_val_score(make_pipeline(first, clone(tiny())), samples[IONS], samples["source"], cv=2).min() > 0.9
    with pytest.raises(NotFittedError):
        tiny().predict(samples)


@pytest.mark.parametrize("recipe", RECIPES)
def test_one_seed_gives_one_result_in_any_row_order_and_after_saving(recipe, samples, fresh, tmp_path):
    first, second = (
        SourceClassifier(recipe=recipe, settings=TINY_ELMAN).fit(t, t["source"]) for t in (samples, samples[::-1])
    )
    second.save(tmp_path / "model")
    loaded = SourceClassifier.load(tmp_path / "model")
    pd.testing.assert_frame_equal(first.identify(fresh), loaded.identify(fresh), check_exact=True)
    pd.testing.assert_frame_equal(first.generations_, loaded.generations_)
    assert first.generations_["best_fitness"].is_monotonic_increasing


def test_saved_trees_vote_as_scikit_learns():
    random = np.random.default_rng(0)
    x, y, new = random.normal(size=(50, 4)), random.integers(3, size=50), random.normal(size=(30, 4))
    expected = ExtraTreesClassifier(100, random_state=1).fit(x, y).predict_proba(new)
    np.testing.assert_allclose(members._trees(members._fit_trees(x, y, 3, 1, False), new), expected)


def test_folds_keep_a_site_together():
    sites = np.arange(60) // 3
    assert pd.Series(folds.assign(sites % 3, sites, 5, 0)).groupby(sites).nunique().eq(1).all()


def test_a_split_column_is_honoured_and_otherwise_every_source_is_held_out(samples):
    split = np.where(samples.index < 4, "Test", "train")
    assert np.flatnonzero(validation.held_out(samples.assign(split=split), 0)).tolist() == [0, 1, 2, 3]
    assert samples[validation.held_out(samples, 0)]["source"].value_counts().tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(ca=-999.0), "ca is '-999.0' in sample synthetic-1"),
        (lambda t: t.drop(columns="mg"), "no mg"),
        (lambda t: t[:12], "1 source"),
    ],
)
def test_bad_references_get_one_clear_error(samples, change, message):
    with pytest.raises(DataError, match=message):
        tiny().fit(change(samples), change(samples)["source"])


@pytest.mark.filterwarnings("ignore::phreatic.DataWarning")
def test_a_withheld_real_aquifer_is_not_identified(real_data):
    table = pd.read_csv(real_data / "sources" / "coal_mine.csv")
    known, withheld = table.query("source != 'roof_sandstone'"), table.query("source == 'roof_sandstone'")
    assert (
        SourceClassifier().fit(known[IONS], known["source"]).identify(withheld)["verdict"] != "identified"
    ).sum() >= 9


def test_one_ion_far_outside_the_references_is_never_identified(classifier, samples):
    stripped = samples.query("source == 'alluvium'").assign(so4=10.0)
    assert "identified" not in set(classifier.identify(stripped)["verdict"])
