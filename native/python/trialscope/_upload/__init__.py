"""Recording to S3: each worker writes to a staging folder on its own disk, and a thread publishes that."""
