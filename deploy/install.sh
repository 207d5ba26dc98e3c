# Installs the given requirements in an image, and compiles the kernels so that its workers need not.
set -e
python3 -m venv /opt/crawlmill
/opt/crawlmill/bin/pip install --quiet --no-cache-dir --constraint /src/constraints.txt "$@"
/opt/crawlmill/bin/python -c 'from crawlmill.pipeline.batches import compile_kernels; compile_kernels()'
chmod -R a+rwX "$CRAWLMILL_CACHE"  # A local container runs as whoever owns the data.
