# What `make run` runs. The data is synthetic.
name: example
forecast:
  data: ../data/synthetic_levels.csv
  triggers: {lower: 128.0, risk: 0.1}
  scenarios:
    - {name: Cut pumping 20% from June, scale: {pumping: 0.8}, start: June}
    - {name: Rain down 15%, scale: {rain: 0.85}}
    - {name: A year as dry as 2005, weather_of: 2005}
identify:
  data: ../data/synthetic_samples.csv
schedule: {cron: "0 6 5 * *", timezone: UTC}
