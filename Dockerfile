# Two images: `--target worker`, which runs batches and has no Airflow, and `--target airflow`.
# The base needs Python 3.11 or later as `python3`, with venv. Each image has one large layer, made last, because
# storage drivers without native diffs take a minute for every instruction that follows one.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS source
# Kernels are compiled while building, for this processor level rather than for the builder's own processor.
ARG CPU=x86-64-v3
ENV PATH=/opt/crawlmill/bin:$PATH CRAWLMILL_CACHE=/var/cache/crawlmill NUMBA_CPU_NAME=${CPU} NUMBA_CPU_FEATURES=""
RUN useradd --create-home --uid 50000 crawlmill && install -d -o crawlmill /opt/crawlmill /var/lib/airflow $CRAWLMILL_CACHE
COPY . /src
USER crawlmill

FROM source AS airflow
ENV AIRFLOW_HOME=/var/lib/airflow AIRFLOW__CORE__LOAD_EXAMPLES=false \
    AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST='[{"name": "crawlmill", "classpath": "crawlmill_airflow.bundle.CrawlmillBundle", "kwargs": {}}]'
RUN sh /src/deploy/install.sh '/src[airflow]' asyncpg psycopg2-binary 'psycopg[binary]'

FROM source AS worker
ENTRYPOINT ["crawlmill"]
RUN sh /src/deploy/install.sh /src
