"""Recognising English, Chinese and common European headers, and the units in them."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from phreatic.tables import ions, units


def _names(**spellings: str) -> dict[str, str]:
    return {spelling: name for name, listed in spellings.items() for spelling in listed.split()}


_DATES = _names(
    date="date datetime date_time timestamp datum fecha dates yyyymmdd yyyymm year_month measurement_date reading_date "
    "observation_date obs_date sample_date sampling_date date_sampled 日期 年月 年月日 观测日期 观测时间 监测日期 监测时间 "
    "日期时间 取样日期 采样日期 取样时间 采样时间"
)
#: Whole headers.
LEVEL_KEYS = _DATES | _names(
    time="time uhrzeit zeit 时间",
    year="year water_year hydrological_year 水文年 yr jahr jaar 年 年份",
    month="month monat maand 月 月份",
    day="day tag dag 日",
    well="well wells well_id wellid well_name well_no well_number well_code site site_id site_no site_name station "
    "station_id station_name borehole borehole_id bore bore_id piezometer location messstelle brunnen 井 井号 井名 井编号 "
    "孔号 测站 站号 站名 站点 测点 观测井 监测井 观测孔 钻孔编号 监测点",
    x="x easting lon long longitude 经度",
    y="y northing lat latitude 纬度",
    reference="reference reference_level reference_elevation ground_level ground_elevation surface_elevation "
    "toc toc_elevation top_of_casing top_of_casing_elevation casing_elevation measuring_point measuring_point_elevation "
    "land_surface_elevation 地面高程 地面标高 井口高程 井口标高 孔口高程 孔口标高",
)
#: Headers that may go on, as in `rainfall_bastia` or `Depth to groundwater P24`.
LEVEL_VALUES = _names(
    level="level levels head water_level waterlevel groundwater_level ground_water_level gw_level gwl water_table "
    "water_elevation water_level_elevation water_table_elevation groundwater_elevation groundwater_head hydraulic_head "
    "piezometric_level grundwasserstand wasserstand stijghoogte 水位 地下水位 地下水水位 水位标高 地下水位标高 水位高程 水头",
    depth="depth dtw depth_to_water depth_to_water_table depth_to_water_level depth_to_groundwater water_depth "
    "water_level_depth water_table_depth groundwater_depth flurabstand abstich 埋深 水位埋深 地下水埋深 地下水位埋深",
    rain="rain rainfall precipitation precip prcp niederschlag neerslag 降雨 降水 降雨量 降水量 雨量",
    evaporation="evaporation evap evapotranspiration potential_evaporation potential_evapotranspiration pan_evaporation "
    "pet et et0 eto verdunstung verdamping 蒸发 蒸发量",
    temperature="temperature temp air_temperature air_temp tmean tavg temperatur 气温 温度",
    temperature_min="tmin min_temperature minimum_temperature 最低气温",
    temperature_max="tmax max_temperature maximum_temperature 最高气温",
    pressure="pressure air_pressure atmospheric_pressure barometric_pressure luftdruck 气压 大气压",
    humidity="humidity relative_humidity rh luftfeuchte 湿度 相对湿度",
    sunshine="sunshine sunshine_hours sunshine_duration 日照 日照时数 日照时长 日照时间",
    pumping="pumping pumping_rate pumpage abstraction extraction withdrawal groundwater_abstraction groundwater_extraction "
    "entnahme 开采 开采量 地下水开采量 抽水量 取水量",
    river="river river_level river_stage stage 河水位 河流水位",
    wind="wind wind_speed 风速",
    radiation="radiation solar_radiation 辐射",
)
SAMPLE_KEYS = _DATES | _names(
    sample="sample sample_id sampleid sample_no sample_name sample_number sample_code client_sample_id probe probenbezeichnung lab_id id no 样品 样品编号 样品号 "
    "样号 样本 样本编号 水样 水样编号 编号 序号",
    source="source aquifer water_source source_type aquifer_type label class formation 水源 水源类型 水源类别 含水层 "
    "突水水源 类别 类型 水样类型 实际水源",
    site="site site_id location well well_id 取样点 取样地点 采样点 采样地点",
    split="split set subset 数据集",
    below_detection="below_detection",
    unit="unit units uom einheit 单位 计量单位",
    na_k="na_k k_na nak kna sodium_potassium sodium_and_potassium na_and_k 钠钾 钾钠 钠_钾 钾_钠 钠钾离子 钾钠离子",
    na="na sodium natrium 钠 钠离子",
    k="k potassium kalium 钾 钾离子",
    ca="ca ca2 calcium 钙 钙离子",
    mg="mg mg2 magnesium 镁 镁离子",
    cl="cl chloride chlorid 氯 氯离子 氯化物",
    hco3="hco3 bicarbonate hydrogen_carbonate hydrogencarbonat 碳酸氢根 重碳酸根 重碳酸盐 碳酸氢盐 碳酸氢根离子",
    so4="so4 so42 so4_2 sulfate sulphate sulfat 硫酸根 硫酸盐 硫酸根离子",
    co3="co3 co32 co3_2 carbonate 碳酸根",
    f="f fluoride 氟 氟离子 氟化物",
    no3="no3 nitrate 硝酸根 硝酸盐",
    nh4="nh4 ammonium 铵 铵根",
    fe="fe fe2 iron 铁",
    alkalinity="alkalinity alk total_alkalinity 碱度 总碱度",
    tds="tds total_dissolved_solids 矿化度 溶解性总固体",
    ph="ph ph值",
)
_DECORATION = re.compile(
    r"^(?:ρ|c(?=\()|(?:monthly|daily|weekly|mean|average|avg|total)[ _]|月平均|日平均|平均|月均|日均|月(?=[降蒸开])|日(?=[降蒸开]))"
)


class Header(NamedTuple):
    text: str
    name: str  # what it was recognised as, or else its own words
    known: bool
    rest: str = ""  # what follows a recognised start
    unit: str = ""
    well: str = ""  # from a merged header


#: Says what a header's text stands for.
Meaning = Callable[[str], Header]


def is_ion(header: Header) -> bool:
    return header.known and header.name in ions.MEASURED


def folded(text: str) -> str:
    """Return text without its typography: full-width forms, superscripts, letter case and outer space."""
    return unicodedata.normalize("NFKC", text).replace("−", "-").casefold().strip()


def words(text: str) -> str:
    return re.sub(r"[\W_]+", "_", folded(text)).strip("_")


_DEPTH = r"depth|dtw|埋深|flurabstand|abstich|below|(?<![a-z])(?:m|cm|ft)?(?:bg[ls]|bls|btoc)(?![a-z])|u\. ?gok"
_LENGTH = r"(?<![a-z0-9])(mm|cm|m|ft|feet|met(?:er|re)s|inches|厘米|毫米|米)(?:bg[ls]|bls|btoc|asl|aod)?(?![a-z0-9/])"


def quantity_in(text: str, title: bool = False) -> str:
    """Return depth, rain or level if free text says so. A title may give a well's own depth, so it must say more."""
    patterns = {
        "depth": r"depths? to (?:ground ?)?water|water depth|below (?:ground|land|surface)|埋深|flurabstand"
        if title
        else _DEPTH,
        "level": r"(?<![a-z])(?:levels?|heads?)(?![a-z])|水位|wasserstand",
        "rain": r"(?<![a-z])rain(?:fall)?(?![a-z])|precipitation|降[雨水]|niederschlag",
    }
    return next((name for name, pattern in patterns.items() if re.search(pattern, folded(text))), "")


def unit_in(text: str, title: bool = False) -> str:
    """Return a unit of length from a header's end or brackets, or from a title that states one."""
    lead = (
        r"(?:单位|units?|einheit)\W*|\bin |(?:depths?|levels?|rain\w*|water|埋深|水位|量|表) ?[(\[]"
        if title
        else r"[(\[][^()]*?|(?:depth|level|dtw).*[_ ]"
    )
    found = re.search(f"(?:{lead}){_LENGTH}", folded(text))
    return found[1] if found else ""


def well_in(text: str) -> str:
    """Return a well's name from a header such as 'BH1 depth (m)'."""
    name = re.sub(
        r"\s*[(\[（]([^()]*)[)\]）]$", lambda end: "" if unit_in(end[0]) or quantity_in(end[0]) else end[0], text
    )
    return (
        re.sub(
            r"(?i)(?:[ _-]+(?:(?:water[ _])?(?:depth|level)|dtw|head)(?:[ _](?:m|cm|ft))?|水位埋深|埋深|水位)$",
            "",
            name,
        )
        or text
    )


def _readings(text: str) -> list[tuple[str, str]]:
    """Return the ways to split a header into a name and a unit, the surest first."""
    cuts = [(text[: cut.start()], text[cut.end() :].strip()) for cut in re.finditer(r"[(\[/,_ ]", text) if cut.start()]
    known = [(name, unit) for name, unit in cuts if units.is_unit(unit)]
    if re.search(r"[_ ]\w$", text) and not re.search(r"temp.*[cfk]$|(?<!pumping).m$|/|per|mg|meq|mmol|m3", text):
        known = []  # The last letter of na_k or pumping_c is no unit.
    bracketed = re.fullmatch(r"(.+?)[(\[](.*)[)\]]", text)
    return [*known[:1], *([bracketed.groups()] if bracketed else []), (text, "")]  # type: ignore[list-item]


def recognised(text: str, keys: dict[str, str], values: dict[str, str]) -> Header:
    """Match a header against whole `keys` and against `values`, which may be followed by more words."""
    readings = _readings(folded(text).lstrip("# "))
    for name, unit in readings:
        for spelling in words(name), words(_DECORATION.sub("", name)):
            if spelling in keys:
                return Header(text, keys[spelling], True, "", unit)
            parts = spelling.split("_")
            for count in range(len(parts), 0, -1):
                if (start := "_".join(parts[:count])) in values:
                    return Header(text, values[start], True, "_".join(parts[count:]), unit)
    name, unit = readings[0]
    return Header(text, words(name), False, "", unit)
