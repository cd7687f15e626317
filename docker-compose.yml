# See docs/deployment.md. Keys and passwords are drawn at the first start, and kept in volumes.
name: imcat

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 10m, max-file: "5"}}

x-light-image: &light-image
  build: {context: ., dockerfile: docker/Dockerfile, args: {IMAGE: service}}

x-settings: &settings
  IMCAT_HOME: /data
  IMCAT_SECRETS_DIR: /secrets/imcat
  # Each of these is taken from your shell or .env. An empty one keeps its default.
  IMCAT_API_KEY: ${IMCAT_API_KEY:-}
  IMCAT_READ_KEY: ${IMCAT_READ_KEY:-}
  IMCAT_RETRAIN_EVERY: ${IMCAT_RETRAIN_EVERY:-}
  IMCAT_RETRAIN_AFTER: ${IMCAT_RETRAIN_AFTER:-}
  IMCAT_KEEP_MODELS: ${IMCAT_KEEP_MODELS:-}
  IMCAT_CORS_ORIGINS: ${IMCAT_CORS_ORIGINS:-}
  IMCAT_ALLOW_SEEN: ${IMCAT_ALLOW_SEEN:-}
  IMCAT_TYPE_WEIGHTS: ${IMCAT_TYPE_WEIGHTS:-}
  IMCAT_MAX_REQUESTS: ${IMCAT_MAX_REQUESTS:-}
  IMCAT_MAX_UPLOAD_MIB: ${IMCAT_MAX_UPLOAD_MIB:-}

x-imcat: &imcat
  <<: *confined
  init: true
  environment: *settings
  volumes: ["data:/data", "imcat-secrets:/secrets/imcat:ro"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  service:
    <<: [*imcat, *light-image]
    command: [imcat, serve, --no-retrain, --host, 0.0.0.0, --port, "8000", --workers, "${IMCAT_WORKERS:-2}"]
    ports: ["${IMCAT_HOST:-127.0.0.1}:${IMCAT_PORT:-8000}:8000"]
    restart: unless-stopped
    stop_grace_period: 40s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/health/live')"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  trainer:
    <<: *imcat
    build:
      context: .
      dockerfile: docker/Dockerfile
      args: {IMAGE: trainer, TORCH_INDEX: "https://download.pytorch.org/whl/cpu"}
    command: [imcat, scheduler, --heartbeat, /tmp/heartbeat]
    restart: unless-stopped
    stop_grace_period: 20s
    cpu_shares: 128
    healthcheck:
      test: [CMD-SHELL, "find /tmp/heartbeat -mmin -1 | grep -q ."]
      interval: 10s
      timeout: 5s
      start_period: 60s

  demo:
    <<: [*imcat, *light-image]
    profiles: [demo]
    command: [imcat, demo, --load]

  postgres:
    <<: *confined
    image: postgres:15-bookworm
    user: postgres
    environment:
      POSTGRES_USER: imcat
      POSTGRES_DB: imcat
      POSTGRES_PASSWORD_FILE: /secrets/postgres/password
    volumes: ["postgres:/var/lib/postgresql/data", "postgres-secrets:/secrets/postgres:ro"]
    shm_size: 256mb
    restart: unless-stopped
    stop_grace_period: 60s
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      # Over TCP, which the image does not listen on until it has made the database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, imcat]
      interval: 5s
      timeout: 5s
      start_period: 60s

  redis:
    <<: *confined
    image: redis:7-bookworm
    user: redis
    command: [redis-server, /secrets/redis/redis.conf, --port, "6379", --save, "", --maxmemory, 512mb, --maxmemory-policy, allkeys-lru]
    volumes: ["redis-secrets:/secrets/redis:ro"]
    tmpfs: ["/data:mode=1777"]
    restart: unless-stopped
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis/password) redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s
      timeout: 5s
      start_period: 10s

  secrets:
    <<: [*confined, *light-image]
    command: [python, /opt/imcat/make_secrets.py, /secrets, --postgres, "postgres:5432", --redis, "redis:6379"]
    network_mode: none
    volumes: ["imcat-secrets:/secrets/imcat", "postgres-secrets:/secrets/postgres", "redis-secrets:/secrets/redis"]

volumes:
  data:
  postgres:
  imcat-secrets:
  postgres-secrets:
  redis-secrets:
