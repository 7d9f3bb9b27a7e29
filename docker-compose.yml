# Postgres, Airflow, a Spark cluster and the HTTP API around one shared home. Start with: cp .env.example .env
name: nightfill

x-nightfill: &nightfill
  build:
    context: .
    args:
      BASE: ${BASE_IMAGE:-python:3.14-slim-bookworm}
  init: true
  restart: unless-stopped
  volumes:
    - home:/data
    - type: bind
      source: ${INBOX:-./inbox}
      target: /inbox
      read_only: true
      bind: {create_host_path: false}

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 5
  start_period: 2m

services:
  postgres:
    image: postgres:17.6-bookworm
    user: postgres
    restart: unless-stopped
    shm_size: 512mb
    environment:
      POSTGRES_DB: nightfill
      POSTGRES_USER: nightfill
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nightfill]

  spark-master:
    <<: *nightfill
    hostname: spark-master
    command: spark-class org.apache.spark.deploy.master.Master --host spark-master --port 7077 --webui-port 8081
    environment:
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false
    ports:
      - 127.0.0.1:${SPARK_UI_PORT:-8081}:8081
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://spark-master:8081/json/"]

  spark-worker:
    <<: *nightfill
    hostname: spark-worker
    # Left to itself it offers the machine's memory less 1 GiB, in which no executor may fit.
    command: >-
      spark-class org.apache.spark.deploy.worker.Worker --memory ${SPARK_MEMORY:-3g}
      --webui-port 8082 --work-dir /tmp/spark spark://spark-master:7077
    environment:
      SPARK_WORKER_OPTS: -Dspark.worker.cleanup.enabled=true
    depends_on:
      spark-master: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://spark-worker:8082/json/"]

  airflow:
    <<: *nightfill
    hostname: airflow
    command:
      - sh
      - -ec
      - |
        [ -f nightfill.toml ] || nightfill init --preset "$$PRESET" $${TIMEZONE:+--timezone "$$TIMEZONE"}
        exec nightfill airflow --host 0.0.0.0
    environment:
      PRESET: ${PRESET:-native}
      TIMEZONE: ${TIMEZONE:-}
      PGPASSWORD: *password
      NIGHTFILL_DATABASE__URL: &database postgresql://nightfill@postgres/nightfill
      NIGHTFILL_INPUT__INBOX: /inbox
      NIGHTFILL_SPARK__MASTER: spark://spark-master:7077
      NIGHTFILL_SPARK__MEMORY: ${SPARK_MEMORY:-3g}
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:8080
    stop_grace_period: 1m
    depends_on:
      postgres: {condition: service_healthy}
      spark-worker: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/api/v2/monitor/health"]

  api:
    <<: *nightfill
    command: nightfill serve --host 0.0.0.0
    environment:
      PGPASSWORD: *password
      NIGHTFILL_DATABASE__URL: *database
      NIGHTFILL_SERVE__TOKEN: ${API_TOKEN:?Set API_TOKEN in .env}
    volumes:
      - home:/data:ro
    ports:
      - 127.0.0.1:${API_PORT:-8000}:8000
    depends_on:
      airflow: {condition: service_healthy}  # it creates the home
    healthcheck:
      <<: *health
      # Not /health, which is 503 until the first night is published.
      test: [CMD, curl, --fail, --silent, --output, /dev/null, "http://127.0.0.1:8000/openapi.json"]

volumes:
  home:
  postgres:
