# For compose.yaml.
global:
  scrape_interval: 5s

scrape_configs:
  - job_name: arrayd
    static_configs:
      - targets: ["daemon:7078"]
