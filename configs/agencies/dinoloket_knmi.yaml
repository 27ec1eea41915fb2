# A DINOloket well in centimetres, and a KNMI rain gauge in tenths of a millimetre.
name: dinoloket
forecast:
  data:
    - file: dinoloket_*.csv
      columns:
        Locatie: well
        Peildatum: date
        Stand (cm t.o.v NAP): {as: level, unit: cm}
    - file: knmi_neerslaggeg_*.txt
      columns:
        RD: {as: rain, unit: 0.1 mm}
