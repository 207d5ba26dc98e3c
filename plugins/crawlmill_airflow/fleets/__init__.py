"""Where batches run: EC2 instances, or this machine."""
