# Acea's Petrignano aquifer: two wells as negative depths, and daily pumped volumes as negative numbers.
name: acea
forecast:
  data:
    file: acea_Aquifer_Petrignano.csv
    columns:
      Depth_to_Groundwater_P24: {as: level, well: P24}
      Depth_to_Groundwater_P25: {as: level, well: P25}
      Volume_C10_Petrignano: {as: pumping, unit: m3, factor: -1}
      Hydrometry_Fiume_Chiascio_Petrignano: river
      Temperature_Petrignano: ignore # zeros stand in for months of missing values
