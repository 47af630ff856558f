# Scrapes profd's metrics and loads its alerts:  prometheus --config.file=prometheus.yml
global:
  scrape_interval: 15s

rule_files:
  - prometheus-alerts.yml

scrape_configs:
  - job_name: profd
    static_configs:
      - targets: ["127.0.0.1:14099"]
