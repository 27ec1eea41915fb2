"""Laboratory sheets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phreatic import DataError, DataWarning, read_samples, synthetic
from phreatic.tables.ions import IONS, SPECIES, charge_balance, equivalent_mass

pytestmark = pytest.mark.filterwarnings("ignore::phreatic.DataWarning")
S = {"na_k": 22.99, "ca": 40.08, "mg": 12.15, "cl": 35.45, "hco3": 122.03, "so4": 48.03}


@pytest.fixture
def read(tmp_path):
    def read(*rows, title="", **options):
        (tmp_path / "lab.csv").write_text(title + pd.DataFrame(rows).to_csv(index=False), "utf-8")
        return read_samples(tmp_path / "lab.csv", **options)

    return read


def without(ion):
    return {name: value for name, value in S.items() if name != ion}


@pytest.mark.parametrize(
    ("code", "value"), [("<0.5", 0.25), ("＜0.5", 0.25), ("0.5L", 0.25), ("ND", 0), ("BDL", 0), ("未检出", 0)]
)
def test_below_detection_differs_from_missing_and_the_rule_is_shown(read, classifier, code, value):
    table = read(S | {"so4": code}, S | {"so4": ""})
    np.testing.assert_array_equal(table["so4"], [value, np.nan])
    detected, blank = classifier.identify(table)["reasons"]
    assert ("half that limit" if value else "taken as zero") in detected
    assert "incomplete: SO4" in blank and "detection" not in blank


@pytest.mark.parametrize(
    "row",
    [
        dict(zip([f"{ion} (meq/L)" for ion in IONS], [1, 2, 1, 1, 2, 1], strict=True)),
        dict(zip([f"{ion}_mmol_l" for ion in IONS], [1, 1, 0.5, 1, 2, 0.5], strict=True)),
        without("hco3") | {"Alkalinity (mg/L as CaCO3)": 100.09},
        without("na_k") | {"Na": 20, "K": 2.99},
        without("na_k") | {"Na [meq/l]": 0.9, "K [meq/l]": 0.1},
        dict(zip(["Na⁺+K⁺", "Ca2+", "Mg²⁺", "ρ(Cl-)/(mg·L-1)", "HCO₃⁻", "硫酸根"], S.values(), strict=True)),
        dict(
            reversed(
                list(
                    zip(
                        ["K+Na", "Calcium (ppm)", "镁离子", "Chloride", "HCO3- mg/L", "SO4 2-"], S.values(), strict=True
                    )
                )
            )
        ),
    ],
)
def test_any_units_and_spellings_give_the_same_sample(read, classifier, row):
    table = read(row | {"水源类型": "奥灰水"})
    np.testing.assert_allclose(table[IONS].iloc[0], list(S.values()), rtol=1e-3)
    assert abs(charge_balance(table)[0]) < 0.1
    assert table["source"][0] == "奥灰水"
    np.testing.assert_allclose(classifier.predict_proba(table), classifier.predict_proba(pd.DataFrame([S])), atol=0.01)


def test_an_unbalanced_and_an_incomplete_sample_are_flagged(read):
    with pytest.warns(DataWarning, match=r"balance: 1 \(-11.1%\)"):
        read(S | {"F": 19.0})
    with pytest.warns(DataWarning, match="Incomplete, with no hco3"):
        read(without("hco3"))


def test_equivalents_are_never_taken_for_milligrams(read):
    soda = dict(zip(IONS, [10, 1, 1, 1, 10, 1], strict=True))
    with pytest.raises(DataError, match="balance as meq/L.*`unit`"):
        read(soda)
    assert read(soda, unit="meq/L")["na_k"][0] == read(soda, title="单位：meq/L\n")["na_k"][0] == pytest.approx(229.9)


def test_a_negative_concentration_names_its_line(read):
    with pytest.raises(DataError, match="lab.csv: Line 3 has -0.5 for cl"):
        read(S, S | {"cl": -0.5})


def test_tracers_are_kept_and_source_spellings_are_joined(read):
    table = read(
        *(
            S | {"Sample ID": f"00{n}", "Aquifer": name, "TDS [mg/L]": 280, "Remark": "clear"}
            for n, name in enumerate(["Sand", "sand ", "Sand"])
        )
    )
    assert list(table) == ["sample", "source", *IONS, "tds"]
    assert (table["sample"].tolist(), set(table["source"])) == (["000", "001", "002"], {"Sand"})


@given(
    st.lists(st.sampled_from(["mg/L", "meq/L", "mmol/L"]), min_size=6, max_size=6),
    st.permutations(IONS),
    st.sampled_from(["csv", "xlsx"]),
)
def test_sheets_in_random_conventions_read_back_equal(tmp_path_factory, units, order, suffix):
    table, path = synthetic.samples(), tmp_path_factory.mktemp("random") / f"lab.{suffix}"
    sizes = {ion: {"mg/L": 1, "meq/L": equivalent_mass(ion), "mmol/L": SPECIES[ion][0]} for ion in IONS}
    saved = table[["sample", "source"]].assign(
        **{f"{ion.upper()} ({unit})": table[ion] / sizes[ion][unit] for ion, unit in zip(order, units, strict=True)}
    )
    saved.to_excel(path, index=False, startrow=2) if suffix == "xlsx" else saved.to_csv(
        path, sep=";", decimal=",", index=False
    )
    pd.testing.assert_frame_equal(read_samples(path), table)
