"""Has make build the extension and the viewer, and puts them in the wheel."""

import os
import subprocess
import sys
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WheelHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # pip hides what a build prints, so missing system packages are named, and not installed.
        environment = os.environ | {"INSTALL_PACKAGES": "no", "MAKEFLAGS": ""}
        subprocess.run(
            ["make", "python", f"PYTHON={sys.executable}"], cwd=self.root, env=environment, check=True
        )
        build_data["pure_python"] = False
        build_data["tag"] = "cp311-abi3-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
        if version != "editable":
            build_data["force_include"] = {
                "build/python/trialscope/_native.abi3.so": "trialscope/_native.abi3.so",
                "build/python/trialscope/_hosts": "trialscope/_hosts",
                "build/site": "trialscope/_site",
            }
