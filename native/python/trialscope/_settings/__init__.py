"""What a job was started with, for the trial to keep. The C core masks the secrets in it."""
