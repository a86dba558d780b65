"""write.py FOLDER WRITER...: has each library write a small sweep, in a folder of its name."""

import importlib
import os
import sys
from pathlib import Path


def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        raise RuntimeError(f"A writer tried the network: {event}{arguments}")


os.environ.update(RAY_USAGE_STATS_ENABLED="0", HF_HUB_OFFLINE="1", AWS_EC2_METADATA_DISABLED="true")
sys.addaudithook(refuse_the_network)
for writer in sys.argv[2:]:
    importlib.import_module(f"with_{writer}").write(Path(sys.argv[1], writer).absolute())
