# An eHYD well and its rain gauge: neither table has a header line.
name: ehyd
forecast:
  data:
    - file: ehyd_Grundwasserstand-*.csv
      after: "Werte:"
      header: [date, level]
      well: Lustenau
    - file: ehyd_N-Tagessummen-*.csv
      after: "Werte:"
      header: [date, rain]
