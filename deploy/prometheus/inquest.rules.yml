# Alerts on Inquest itself, by the names that OTLP metrics get in Prometheus.
# Route `audience: people` past Inquest: it cannot be the one to hear that it is in trouble.
# A counter's first sample is no increase to Prometheus, hence each `unless ... offset`.
groups:
  - name: inquest
    rules:
      - alert: InquestUngroundedReport
        expr: |
          sum(
            increase(inquest_audit_groundedness_bucket{le="0.75"}[5m]) > 0
            or (inquest_audit_groundedness_bucket{le="0.75"} > 0 unless inquest_audit_groundedness_bucket offset 5m)
          )
        labels: {severity: critical, service: inquest, audience: people}
        annotations: {summary: A quarter or more of the claims in a report were not supported}
      - alert: InquestFailedInvestigation
        expr: |
          sum(
            increase(inquest_investigations_total{inquest_outcome="cannot_measure"}[5m]) > 0
            or (inquest_investigations_total{inquest_outcome="cannot_measure"} unless inquest_investigations_total offset 5m)
          )
        labels: {severity: critical, service: inquest, audience: people}
        annotations: {summary: An investigation could not read any telemetry}
      - alert: InquestCostSpike
        expr: sum(increase(inquest_cost_total[15m])) > 5
        labels: {severity: critical, service: inquest}
        annotations: {summary: Model cost was above 5 in 15 minutes}
      - alert: InquestHeartbeatMissing
        expr: absent(sum(increase(inquest_heartbeat_total[5m])) > 0)
        for: 1m
        labels: {severity: critical, service: inquest, audience: people}
        annotations: {summary: Inquest has sent no heartbeat for 5 minutes}
