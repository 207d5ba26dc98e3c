# The settings of `make up`: a sample dump on the stack's own S3 server, run by processes in the scheduler's container.
enabled: true
out: s3://crawlmill/datasets
crawl_root: s3://crawlmill/crawl
recipe: starter
executor: process
fleet_size: 1
dumps_file: dumps.yaml
poll_seconds: 5
retry_seconds: 5
