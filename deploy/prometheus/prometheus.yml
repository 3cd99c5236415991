# For a Prometheus in the workers' namespace. Under Docker Compose the name is `worker`.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: streamrec
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/prometheus/streamrec-token # the workers' http_token
    dns_sd_configs:
      - { names: [streamrec-workers], type: A, port: 8080 }
