# USGS groundwater levels: three rows a reading, one for each datum, in feet.
name: usgs
forecast:
  data:
    file: usgs_gwlevels_*.txt
    where: {sl_datum_cd: NAVD88}
    columns:
      lev_dt: date
      lev_tm: time
      sl_lev_va: {as: level, unit: ft}
