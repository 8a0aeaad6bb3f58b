global:
  scrape_interval: 30s
scrape_configs:
- job_name: shop
  kubernetes_sd_configs:
  - role: pod
    namespaces:
      names: [shop]
  relabel_configs:
  - source_labels: [__meta_kubernetes_pod_container_port_name]
    regex: metrics
    action: keep
