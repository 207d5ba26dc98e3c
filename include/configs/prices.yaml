# On demand in us-east-1, from third-party tables. Check them against your own bill, and pass a copy as --prices.
instances:
  i4i.large: {vcpus: 2, dollars_an_hour: 0.17}
  i4i.2xlarge: {vcpus: 8, dollars_an_hour: 0.69}
  i4i.4xlarge: {vcpus: 16, dollars_an_hour: 1.37}
  i4i.8xlarge: {vcpus: 32, dollars_an_hour: 2.75}
  i4i.16xlarge: {vcpus: 64, dollars_an_hour: 5.49}
  i4i.32xlarge: {vcpus: 128, dollars_an_hour: 10.98}
s3: {dollars_a_gb_month: 0.023, dollars_a_thousand_writes: 0.005, dollars_a_thousand_reads: 0.0004}

# What `crawlmill estimate` assumes of the fleet. None of it has been measured on EC2.
instance_type: i4i.4xlarge
vcpu_speed: [0.4, 0.6, 0.9]  # Low, expected and high work of a vCPU, which is half a core, against one core here.
boot_minutes: 3
units_per_task: 64
max_tasks: 256
