"""Workbooks as laboratories lay them out. Each holds the same two synthetic samples."""

import numpy as np
import pytest
import xlsxwriter

from phreatic import DataError, DataWarning, read_samples
from phreatic.tables.ions import IONS, SPECIES

pytestmark = pytest.mark.filterwarnings("ignore::phreatic.DataWarning")
NAMES = ["K⁺+Na⁺", "Ca²⁺", "Mg²⁺", "Cl⁻", "HCO₃⁻", "SO₄²⁻"]
MEQ = {"S1": np.array([1.0, 3, 2, 1, 3, 2]), "S2": np.array([6.0, 2, 1, 2, 4, 3])}
MASS, CHARGE = np.abs([SPECIES[ion] for ion in IONS]).T
MG = {name: meq * MASS / CHARGE for name, meq in MEQ.items()}
PER_CENT = {name: 200 * meq / meq.sum() for name, meq in MEQ.items()}
TITLE = [["水质分析报告"], ["送样单位：地测科", "", "报告日期：2026年12月20日"]]
FOOT = [[], ["化验：甲", "", "审核：乙", "", "批准：丙"], ["注：本报告仅对来样负责"]]


def flat(values=MG, unit="(mg/L)", names=MG):
    return [["样品编号", *(ion + unit for ion in NAMES)], *([name, *values[name]] for name in names)]


def split(units):
    """Each ion over several units."""
    head = ["样品编号", *(text for ion in NAMES for text in [ion, *[""] * (len(units) - 1)])]
    rows = [[name, *np.column_stack([values[name] for values in units.values()]).ravel()] for name in MG]
    return [head, ["", *list(units) * 6], *rows]


def form(name):
    """Cations beside anions."""
    sides = [[ion, MEQ[name][k], MG[name][k]] for k, ion in enumerate(NAMES)]
    head = [
        [f"样品编号：{name}", "", "取样地点", "1201工作面"],
        ["阳离子", "mmol/L", "mg/L", "阴离子", "mmol/L", "mg/L"],
    ]
    return head + [sides[k] + sides[k + 3] for k in range(3)]


LAYOUTS = {
    "signed": [flat()],
    "signed in parts": [[*flat(), ["化验：", "甲", "审核：", "乙"]]],
    "limits beside samples": [[*flat(), ["检出限", *[0.01] * 6], ["标准限值", 200, "/", "/", 250, "/", 250]]],
    "mmol of charge before mg": [split({"%": PER_CENT, "mmol/L": MEQ, "mg/L": MG})],
    "national standard": [split({"x(1/zB)/%": PER_CENT, "c(1/zB)/(mmol·L⁻¹)": MEQ})],
    "units in words": [split({"毫克当量%": PER_CENT, "毫克当量/升": MEQ})],
    "unit over a group": [[["", "阳离子(meq/L)", "", "", "阴离子(meq/L)"], *flat(MEQ, "")]],
    "blocks of units": [
        [["", "meq/L", *[""] * 5, "mg/L"], ["样品编号", *NAMES * 2], *([name, *MEQ[name], *MG[name]] for name in MG)]
    ],
    "unit in a footnote": [[*flat(MEQ, ""), ["注：离子浓度单位均为meq/L"]]],
    "a row a unit": [
        [
            ["样品编号", "单位", *NAMES],
            *(row for name in MG for row in ([name, "%", *PER_CENT[name]], ["", "meq/L", *MEQ[name]])),
        ]
    ],
    "samples across": [
        [
            ["序号", "检测项目", "检测方法", "单位", "检出限", *MG],
            [1, "色度", "GB/T 5750", "度", 5, 10, 15],
            *([k + 2, ion, "DZ/T 0064", "meq/L", 0.01, MEQ["S1"][k], MEQ["S2"][k]] for k, ion in enumerate(NAMES)),
        ]
    ],
    "samples across, each over its units": [
        [
            ["项目", "S1", "", "S2"],
            ["", *["mmol/L", "mg/L"] * 2],
            *([ion, *(values[name][k] for name in MG for values in (MEQ, MG))] for k, ion in enumerate(NAMES)),
        ]
    ],
    "a row a result": [
        [
            ["序号", "样品编号", "检测项目", "检出限", "检测结果", "单位"],
            *([k + 6 * n, name, NAMES[k], 0.1, MG[name][k], "mg/L"] for n, name in enumerate(MG) for k in range(6)),
        ]
    ],
    "forms one under the other": [form("S1") + form("S2")],
    "two pages, with names above the header": [
        [
            row
            for order, part in ((["S1", "S2"], range(3)), (["S2", "S1"], range(3, 6)))
            for row in [
                ["Client sample ID", "", "", "", *order],
                ["Compound", "CAS Number", "LOR", "UOM", "Result", "Result"],
                *([NAMES[k], "7440-23-5", 1, "µg/L", *(1000 * MG[name][k] for name in order)] for k in part),
            ]
        ]
    ],
    "no corner, and pH first": [
        [["", *MG], ["pH", 7.1, 7.4], *([NAMES[k], MG["S1"][k], MG["S2"][k]] for k in range(6))]
    ],
    "a footnote on something else": [[*flat(unit=""), ["注：总硬度单位为mmol/L"]]],
    "an organisation under 单位": [
        [["样品编号", "单位", "水源", *NAMES], *([name, "一矿", "待判", *MG[name]] for name in MG)]
    ],
    "beside a sheet of standards": [flat(), [["指标", "甲"], *([ion, 250] for ion in NAMES)]],
    "a form a sample": [form(name) for name in MG],
    "a sheet a sample, after the methods": [
        [["项目", "方法", "检出限"], *([ion, "DZ/T 0064", 0.01] for ion in NAMES)],
        *(flat(names=[name]) for name in MG),
    ],
}


def saved(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for at, row in enumerate(TITLE + rows + FOOT):
                sheet.write_row(at, 0, row)
    return path


def same(table):
    assert table["sample"].tolist() == list(MG)
    np.testing.assert_allclose(table[IONS], list(MG.values()))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_plain_table(tmp_path, layout):
    same(read_samples(saved(tmp_path / "lab.xlsx", LAYOUTS[layout])))


@pytest.mark.parametrize("layout", [name for name, sheets in LAYOUTS.items() if len(sheets) == 1])
def test_so_does_its_csv(tmp_path, layout):
    rows = [[*map(str, row), *[""] * 20][:20] for row in TITLE + LAYOUTS[layout][0] + FOOT]
    (tmp_path / "lab.csv").write_text("\n".join(map(",".join, rows)), "gb18030")
    same(read_samples(tmp_path / "lab.csv"))


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ([flat(MEQ, "(mmol/L)")], "mmol of charge"),
        ([flat(), flat(MEQ, "(meq/L)")], "may hold the same samples"),
        ([flat(names=["S1"]) + flat(MEQ, "(meq/L)", ["S2"])], "Line 5 starts a table with other units"),
        ([form("S1") + form("S1")[:2] + form("S2")[2:]], "again for sample 'S1'"),
        ([flat(unit="") + [["毫克当量百分数(%)"]] + flat(PER_CENT, "")], "Line 6 starts a table with other units"),
        ([[["硬度单位：mmol/L"], *flat(unit="")]], "balance only as mg/L"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, sheets, cause):
    with pytest.raises(DataError, match=cause):
        read_samples(saved(tmp_path / "lab.xlsx", sheets))


def test_a_sheet_of_blanks_is_left_out_and_reported(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "lab.xlsx") as book:
        for name, rows in ("Results", flat()), ("QC", flat({"Blank": [0.01] * 6}, names=["Blank"])):
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    with pytest.warns(DataWarning, match="Sheet QC"):
        same(read_samples(tmp_path / "lab.xlsx"))


def test_true_is_no_number_even_below_a_one(tmp_path):
    values = {"S1": [1, *MG["S1"][1:]], "S2": [True, *MG["S2"][1:]]}
    with pytest.raises(DataError, match="'True' for"):
        read_samples(saved(tmp_path / "lab.xlsx", [flat(values)]))
