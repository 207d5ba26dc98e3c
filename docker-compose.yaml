# Airflow, PostgreSQL and an S3 server on one machine. Start it with `make up`, which writes the secrets to .env.
x-airflow: &airflow
  image: ${AIRFLOW_IMAGE:-crawlmill-airflow}
  init: true
  entrypoint: env  # Instead of the image's `crawlmill`.
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}
  volumes:
    - airflow:/var/lib/airflow
    - ${SETTINGS_FOLDER:-./deploy/sample}:/etc/crawlmill:ro
  environment:
    ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make up}
    AIRFLOW__API__BASE_URL: http://127.0.0.1:${AIRFLOW_PORT:-8080}
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run make up}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make up}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run make up}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "8"
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /var/lib/airflow/passwords.json
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
    AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST: >-
      [{"name": "crawlmill", "classpath": "crawlmill_airflow.bundle.CrawlmillBundle", "kwargs": {}}]
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run make up}@postgres/airflow
    AIRFLOW_HOME: /var/lib/airflow
    AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run make up}
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run make up}
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
    AWS_ENDPOINT_URL: http://s3:8333
    CRAWLMILL_DEPLOYMENT: /etc/crawlmill/deployment.yaml

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=airflow]
      interval: 3s
      retries: 60

  s3:
    image: ${S3_IMAGE:-chrislusf/seaweedfs:4.18}
    restart: unless-stopped
    entrypoint: weed
    command: server -dir=/data -ip=s3 -ip.bind=0.0.0.0 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0 -s3
    environment:
      AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY}
    volumes:
      - s3:/data
    ports:
      - 127.0.0.1:${S3_PORT:-8333}:8333

  init:
    <<: *airflow
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_started}
    command:
      - sh
      - -ec
      - |
        (umask 077; printf '{"admin": "%s"}' "$$ADMIN_PASSWORD" > /var/lib/airflow/passwords.json)
        crawlmill-airflow init --sample

  api:
    <<: *airflow
    command: airflow api-server
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:8080

  scheduler:
    <<: *airflow
    command: airflow scheduler --skip-serve-logs

  triggerer:
    <<: *airflow
    command: airflow triggerer --skip-serve-logs

  dag-processor:
    <<: *airflow
    command: airflow dag-processor

volumes:
  airflow:
  postgres:
  s3:
