# Two images: `--target worker`, which runs batches and has no Airflow, and `--target airflow`.
# The base needs Python 3.11 or later as `python3`, with venv.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS dependencies
ENV PATH=/opt/crawlmill/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_CONSTRAINT=/src/constraints.txt
# Kernels are compiled while building, for this processor level rather than for the builder's own processor.
ARG CPU=x86-64-v3
ENV CRAWLMILL_CACHE=/var/cache/crawlmill NUMBA_CPU_NAME=${CPU} NUMBA_CPU_FEATURES=""
WORKDIR /src
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv /opt/crawlmill && useradd --create-home --uid 50000 crawlmill \
    && python -c 'import tomllib; print("\n".join(tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"]))' \
    | pip install --requirement /dev/stdin

FROM dependencies AS product
COPY README.md LICENSE ./
COPY dags dags
COPY include include
COPY plugins plugins
COPY tasks tasks
RUN pip wheel --no-deps --wheel-dir /wheels . && pip install --no-deps /wheels/*.whl \
    && python -c 'from crawlmill.pipeline.batches import compile_kernels; compile_kernels()' \
    && chmod -R a+rwX $CRAWLMILL_CACHE

FROM dependencies AS airflow
RUN python -c 'import tomllib; print("\n".join(tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["airflow"]))' \
    | pip install --requirement /dev/stdin asyncpg psycopg2-binary 'psycopg[binary]'
COPY --from=product /wheels /wheels
RUN pip install --no-deps /wheels/*.whl \
    && python -c 'from crawlmill.pipeline.batches import compile_kernels; compile_kernels()' \
    && install -d -o crawlmill /var/lib/airflow && chown -R crawlmill $CRAWLMILL_CACHE
ENV AIRFLOW_HOME=/var/lib/airflow AIRFLOW__CORE__LOAD_EXAMPLES=false \
    AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST='[{"name": "crawlmill", "classpath": "crawlmill_airflow.bundle.CrawlmillBundle", "kwargs": {}}]'
USER crawlmill
WORKDIR /home/crawlmill

FROM product AS worker
USER crawlmill
WORKDIR /home/crawlmill
ENTRYPOINT ["crawlmill"]
