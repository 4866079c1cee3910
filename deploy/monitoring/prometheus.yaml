# Scrapes one router on this host. The alerts expect the job's name to start with "reckon", with a job per fleet.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: reckon
    static_configs:
      - targets: ["127.0.0.1:8801"]
    # For the Helm chart, in place of static_configs:
    # dns_sd_configs: [{names: [reckon-admin.NAMESPACE.svc.cluster.local], type: A, port: 8801}]
