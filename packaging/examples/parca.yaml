# Parca pulls every service of two hosts. Both gateways have the same token, and a certificate from one authority.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: profd
    scheme: https
    authorization: &token
      credentials_file: /etc/profd-fleet/token
    tls_config: &tls
      ca_file: /etc/profd-fleet/ca.pem
    http_sd_configs:
      - url: https://one.example:7071/targets
        authorization: *token
        tls_config: *tls
        refresh_interval: 15s
      - url: https://two.example:7071/targets
        authorization: *token
        tls_config: *tls
        refresh_interval: 15s
