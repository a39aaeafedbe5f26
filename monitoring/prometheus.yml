# Watches the cluster of a plain `splitbft dev`: prometheus --config.file=monitoring/prometheus.yml
# The rules go by these two job names. With several clusters, give each one's targets a `cluster` label.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: splitbft
    static_configs:
      - targets: ["127.0.0.1:7400", "127.0.0.1:7401", "127.0.0.1:7402", "127.0.0.1:7403"]

  # A gateway with users also needs `scheme: https` and `authorization: {credentials_file: TOKEN}`.
  - job_name: splitbft-gateway
    static_configs:
      - targets: ["127.0.0.1:7416"]
