"""Models that are split among workers: by FSDP, by DTensors, or into the stages of a pipeline."""
