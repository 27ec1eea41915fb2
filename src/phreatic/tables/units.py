"""Units as people write them, and their sizes."""

import re
import unicodedata

LENGTHS = {"m": 1, "cm": 0.01, "dm": 0.1, "mm": 1e-3, "0.1mm": 1e-4, "ft": 0.3048, "in": 0.0254}
VOLUMES = {
    "m3": 1,
    "l": 1e-3,
    "ml": 1e3,
    "1000m3": 1e3,
    "万m3": 1e4,
    "mm3": 1e6,
    "hm3": 1e6,
    "亿m3": 1e8,
    "gal": 3.785411784e-3,
}
VOLUMES |= {"ft3": 0.3048**3, "mgal": 3785.411784, "acre-ft": 1233.48184}
PER_DAY = {"s": 86400, "min": 1440, "h": 24, "d": 1, "week": 1 / 7, "month": 12 / 365.25, "year": 1 / 365.25}
#: To mg/L, meq/L or mmol/L.
CONCENTRATIONS = {
    "mg/l": (1, "mg"),
    "g/l": (1e3, "mg"),
    "μg/l": (1e-3, "mg"),
    "meq/l": (1, "meq"),
    "mmol/l": (1, "mmol"),
}
CONCENTRATIONS |= {
    "μmol/l": (1e-3, "mmol"),
    "μeq/l": (1e-3, "meq"),
    "mol/l": (1e3, "mmol"),
    "mg/lcaco3": (1 / 50.043, "meq"),
}
TEMPERATURES = {"c": (1, 0), "f": (5 / 9, -160 / 9), "k": (1, -273.15), "0.1c": (0.1, 0)}
_OTHERS = {"hpa", "kpa", "mbar", "%", "h", "μs/cm", "m/s", "w/m2", "‰"}
_SPELLINGS = [
    (r"[\s()\[\]^°]|\bin\s(?=\w)|^in_", ""),
    # GB 3102: c(1/zB) counts moles of charge, and x(1/zB) is their share.
    (r"^c1/zb.*mmol", "meq"), (r"^(?:ρ|c)b?/", ""), ("^每升(.+?)数?$", r"\1/l"), ("毫克当量|毫当量", "meq"), ("百分[比数]$", "%"), (r"^(?:x(?:1/z)?b?|meq|mmol|毫摩尔)/?%$", "%"),
    (r"^(m|cm|ft)_?(a\.?s\.?l|a\.?m\.?s\.?l|msl|aod|ahd|\+?nap|t\.o\.v|ü|n[hn]+|ngf|navd|ngvd|above|bg[ls]|bls|btoc|below|u\.?gok).*", r"\1"),
    (r"立方米|cubicmet(?:er|re)s?", "m3"), ("毫米", "mm"), ("厘米", "cm"), (r"met(?:er|re)s?|米", "m"), ("毫克", "mg"),
    ("毫摩尔", "mmol"), (r"lit(?:er|re)s?|升", "l"), (r"feet|foot", "ft"), (r"inch(?:es)?", "in"), (r"deg(?:rees?)?_?", ""),
    ("celsius|摄氏度", "c"), ("fahrenheit", "f"), (r"days?|天|日", "d"), (r"hours?|hr|小时", "h"), (r"sec(?:ond)?|秒", "s"),
    (r"月|\bmo(?:n|nths)?\b", "month"), (r"年|\b(?:yr?|a)$", "year"), (r"^(?:10000|1e4|[×x]?10[4])_?m3", "万m3"), (r"^[×x]?103m3", "1000m3"),
    (r"_?as_?|(?<=l),(?=caco3)", ""), (r"^(mg)(caco3)/l$|^caco3$", "mg/lcaco3"), (r"_?per_?|_", "/"), (r"[·.*/]?([a-z]|month)-1$", r"/\1"),
    (r"^u(?=g|mol|eq|s/)", "μ"), ("^ppm$|^mgl$|^mg/kg$", "mg/l"), ("^ppb$", "μg/l"), ("^mval/l$|^meql?$", "meq/l"), ("^mmoll?$", "mmol/l"),
    ("^m3d$", "m3/d"), ("^gpm$", "gal/min"), ("^mgd$", "mgal/d"), ("^cfs$", "ft3/s"), (r"(?<=/l)(?:hco3|so4|ca|mg|cl|na)$", ""),
]  # fmt: skip


def spelled(unit: str) -> str:
    """Return a unit in the spelling of the tables above."""
    unit = unicodedata.normalize("NFKC", unit).replace("−", "-").casefold()
    for pattern, plain in _SPELLINGS:
        unit = re.sub(pattern, plain, unit)
    return unit


def is_unit(text: str) -> bool:
    unit = spelled(text)
    amount, _, period = unit.partition("/")
    flowing = amount in LENGTHS | VOLUMES and period in ("", *PER_DAY)
    return flowing or unit in CONCENTRATIONS or unit in TEMPERATURES or unit in _OTHERS


def is_share(text: str) -> bool:
    """Say whether this is a unit in which laboratories give an ion: a concentration, or a per cent of the charge."""
    return spelled(text) in (*CONCENTRATIONS, "%")
