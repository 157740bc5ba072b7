# Inquest watching the demo shop, on PostgreSQL and Redis. docs/demo.md shows how to make the .env file.
name: inquest

include:
  - deploy/demo/signoz.yml

x-inquest: &inquest
  build: .
  init: true
  cap_drop: [ALL]
  restart: unless-stopped

services:
  inquest:
    <<: *inquest
    ports: ["127.0.0.1:7117:7117"]
    volumes:
      - inquest:/data
      - ./deploy/demo/inquest.toml:/etc/inquest.toml:ro
    environment:
      INQUEST_CONFIG: /etc/inquest.toml
      INQUEST_PUBLIC_URL: http://localhost:7117
      INQUEST_SEND_TOKEN: ${INQUEST_SEND_TOKEN:?see docs/demo.md}
      INQUEST_READ_TOKEN: ${INQUEST_READ_TOKEN:?see docs/demo.md}
      INQUEST_APPROVERS: you:${INQUEST_TOKEN:?see docs/demo.md}
      # Passed on where they are set.
      INQUEST_MCP_URL:
      SIGNOZ_API_KEY:
      INQUEST_MODEL:
      OPENAI_BASE_URL:
      OPENAI_API_KEY:
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/7117"]
      interval: 5s

  shop:
    <<: *inquest
    command: [shop, run]
    # The shop's admin API asks for no credential, so it stays on a loopback that only Inquest shares.
    network_mode: service:inquest
    environment:
      SHOP_OTLP_URLS: ${SHOP_OTLP_URLS:-http://127.0.0.1:7117}
      SHOP_WEBHOOK_URL: http://127.0.0.1:7117/webhook
      SHOP_SEND_TOKEN: ${INQUEST_SEND_TOKEN:?see docs/demo.md}
      SHOP_POSTGRES_URL: postgres://shop:${POSTGRES_PASSWORD:?see docs/demo.md}@postgres/shop
      SHOP_REDIS_URL: redis://redis
    depends_on:
      inquest: { condition: service_healthy }
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }

  postgres:
    image: postgres:15.13-bookworm
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/demo.md}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, shop]
      interval: 2s
      retries: 30

  redis:
    image: redis:7.2.10-bookworm
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

volumes:
  inquest:
