"""Recording to S3: each worker writes to a spool on its own disk, and a thread publishes that."""
