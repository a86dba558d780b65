import os

from support import ENVIRONMENT

# Before any library is imported.
os.environ.update(ENVIRONMENT | {"DS_ACCELERATOR": "cpu", "HF_HUB_DISABLE_TELEMETRY": "1"})
