# Copy this file, fill it in, and name the copy in CRAWLMILL_DEPLOYMENT. docs/operations.md describes each setting.
enabled: false  # Until this is true, no run starts and nothing is launched.
name: crawlmill
out: s3://your-bucket/datasets
crawl_root: s3://commoncrawl
recipe: dolma3
executor: ec2
image: your-registry/crawlmill-worker
fleet_size: 16

ec2:
  subnets: []
  security_groups: []
  instance_profile: ""

workers: {instance_type: i4i.4xlarge, units_per_task: 64, max_hours: 4}
steps:
  extract.read: {instance_type: i4i.32xlarge, units_per_task: 1024}
  minhash.connect: {instance_type: i4i.8xlarge}

# Dollars an hour on demand in us-east-1, from third-party tables. Check them against your own bill.
prices:
  i4i.large: 0.17
  i4i.2xlarge: 0.69
  i4i.4xlarge: 1.37
  i4i.8xlarge: 2.75
  i4i.16xlarge: 5.49
  i4i.32xlarge: 10.98

discovery:
  enabled: false
