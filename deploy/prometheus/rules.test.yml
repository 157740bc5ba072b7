# promtool test rules rules.test.yml
# All is well for ten minutes, and then everything goes wrong.
rule_files: [inquest.rules.yml, shop.rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: inquest_heartbeat_total, values: 0+2x10}
      - {series: inquest_cost_total, values: 0+0.1x10 2+1x9}
      - {series: 'inquest_investigations_total{inquest_outcome="cannot_measure"}', values: _x17 1 1 1}
      - {series: 'inquest_audit_groundedness_bucket{le="0.75"}', values: 0+0x16 1 1 1}
      - {series: 'http_server_request_duration_seconds_count{job="shop/gateway", http_response_status_code="200"}', values: 0+100x20}
      - {series: 'http_server_request_duration_seconds_count{job="shop/gateway", http_response_status_code="503"}', values: 0+1x10 30+20x9}
      - {series: 'http_server_request_duration_seconds_bucket{job="shop/gateway", le="0.1"}', values: 0+100x10 1050+50x9}
      - {series: 'http_server_request_duration_seconds_bucket{job="shop/gateway", le="1"}', values: 0+100x20}
      - {series: 'http_server_request_duration_seconds_bucket{job="shop/gateway", le="+Inf"}', values: 0+100x20}
      - {series: 'process_memory_usage_bytes{job="shop/gateway"}', values: 1+0x20}
      - {series: 'process_memory_usage_bytes{job="shop/checkout"}', values: 1+0x20}
      - {series: 'process_memory_usage_bytes{job="shop/inventory"}', values: 1+0x20}
      - {series: 'process_memory_usage_bytes{job="shop/payment"}', values: 1+0x10}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 19m
        exp_samples: [{labels: "{}", value: 7}]
