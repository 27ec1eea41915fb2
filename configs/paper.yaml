# Both papers' settings to the letter, on the synthetic example.
name: example-paper
recipe: paper
forecast:
  data: ../data/synthetic_levels.csv
identify:
  data: ../data/synthetic_samples.csv
schedule: {cron: "0 6 5 1,4,7,10 *", timezone: UTC}
