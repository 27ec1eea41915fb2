# What `make run` runs. The data is synthetic.
name: example
forecast:
  data: ../data/synthetic_levels.csv
identify:
  data: ../data/synthetic_samples.csv
