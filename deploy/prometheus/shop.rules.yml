# Alerts on the demo shop. Prometheus holds no logs, so the rule for a secret in them is SigNoz's alone.
groups:
  - name: shop
    rules:
      - alert: ShopErrorRate
        expr: |
          sum(rate(http_server_request_duration_seconds_count{job="shop/gateway", http_response_status_code=~"5.."}[2m]))
          / sum(rate(http_server_request_duration_seconds_count{job="shop/gateway"}[2m])) > 0.05
        labels: {severity: critical, service: gateway, environment: demo}
        annotations: {summary: More than 5% of requests fail}
      - alert: ShopLatency
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(http_server_request_duration_seconds_bucket{job="shop/gateway"}[2m]))) > 0.2
        labels: {severity: critical, service: gateway, environment: demo}
        annotations: {summary: More than 5% of requests take over 200 ms}
      - alert: ShopTelemetryMissing
        expr: absent(count(count by (job) (last_over_time(process_memory_usage_bytes{job=~"shop/.+"}[1m]))) >= 4)
        for: 1m
        labels: {severity: critical, environment: demo}
        annotations: {summary: Telemetry is missing from a service}
