# The `signoz` profile of docker-compose.yml: one ClickHouse node, the collector, SigNoz and its MCP server.

x-collector: &collector
  image: signoz/signoz-otel-collector:v0.144.6
  profiles: [signoz]
  environment:
    SIGNOZ_OTEL_COLLECTOR_CLICKHOUSE_DSN: tcp://clickhouse:9000
    SIGNOZ_OTEL_COLLECTOR_CLICKHOUSE_CLUSTER: cluster
    SIGNOZ_OTEL_COLLECTOR_CLICKHOUSE_REPLICATION: "false"
    SIGNOZ_OTEL_COLLECTOR_TIMEOUT: 10m

services:
  clickhouse:
    image: clickhouse/clickhouse-server:25.12.5
    profiles: [signoz]
    environment:
      CLICKHOUSE_SKIP_USER_SETUP: "1"
    configs:
      - { source: clickhouse, target: /etc/clickhouse-server/config.d/cluster.yaml }
    volumes: ["clickhouse:/var/lib/clickhouse"]
    healthcheck:
      test: [CMD, clickhouse-client, --query, SELECT 1]
      interval: 5s
      retries: 30

  signoz-schema:
    <<: *collector
    entrypoint: [/bin/sh, -ec]
    command:
      - for stage in bootstrap "sync up" "async up"; do /signoz-otel-collector migrate $$stage; done
    depends_on:
      clickhouse: { condition: service_healthy }

  signoz-collector:
    <<: *collector
    entrypoint: [/signoz-otel-collector, --config=/etc/collector.yaml]
    configs:
      - { source: collector, target: /etc/collector.yaml }
    depends_on:
      signoz-schema: { condition: service_completed_successfully }

  signoz:
    image: signoz/signoz:v0.138.0
    profiles: [signoz]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      SIGNOZ_TELEMETRYSTORE_CLICKHOUSE_DSN: tcp://clickhouse:9000
      SIGNOZ_SQLSTORE_SQLITE_PATH: /var/lib/signoz/signoz.db
      SIGNOZ_TOKENIZER_JWT_SECRET: ${SIGNOZ_JWT_SECRET:?see docs/demo.md}
      SIGNOZ_STATSREPORTER_ENABLED: "false"
    volumes: ["signoz:/var/lib/signoz"]
    depends_on:
      signoz-schema: { condition: service_completed_successfully }

  signoz-mcp:
    image: signoz/signoz-mcp-server:v0.13.0
    profiles: [signoz]
    environment:
      SIGNOZ_URL: http://signoz:8080
      TRANSPORT_MODE: http
    depends_on: [signoz]

configs:
  # SigNoz makes its tables ON CLUSTER, which needs a keeper even on one node.
  clickhouse:
    content: |
      keeper_server:
        server_id: 1
        tcp_port: 9181
        storage_path: /var/lib/clickhouse/keeper
        raft_configuration:
          server: { id: 1, hostname: localhost, port: 9234 }
      zookeeper:
        node: { host: localhost, port: 9181 }
      distributed_ddl: { path: /clickhouse/task_queue/ddl }
      macros: { shard: "01", replica: "01" }
      remote_servers:
        cluster:
          shard:
            replica: { host: clickhouse, port: 9000 }
  collector:
    content: |
      receivers:
        otlp:
          protocols:
            http: { endpoint: "0.0.0.0:4318" }
      processors:
        batch: { timeout: 1s }
      exporters:
        clickhousetraces: { datasource: "tcp://clickhouse:9000/signoz_traces", use_new_schema: true }
        clickhouselogsexporter: { dsn: "tcp://clickhouse:9000/signoz_logs", use_new_schema: true }
        signozclickhousemetrics: { dsn: "tcp://clickhouse:9000/signoz_metrics" }
      service:
        pipelines:
          traces: { receivers: [otlp], processors: [batch], exporters: [clickhousetraces] }
          logs: { receivers: [otlp], processors: [batch], exporters: [clickhouselogsexporter] }
          metrics: { receivers: [otlp], processors: [batch], exporters: [signozclickhousemetrics] }

volumes:
  clickhouse:
  signoz:
