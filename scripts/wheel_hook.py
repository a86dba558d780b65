"""Has make build the extension and the viewer, and puts them in the wheel or the sdist."""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

EXTENSION = "build/wheel/_native.abi3.so"
VIEWER = {"build/site": "trialscope/_site", "build/python/trialscope/_hosts": "trialscope/_hosts"}
# The extension links in the libraries that the viewer's wasm does, so one file covers both.
LICENCES = "build/site/THIRD-PARTY-LICENSES.txt"


def platform_tag(extension: Path) -> str:
    """What the file needs, which may be less than what this machine has."""
    if sys.platform == "darwin":  # the interpreter's own tag may be for two processors
        version = os.environ.get("MACOSX_DEPLOYMENT_TARGET") or platform.mac_ver()[0]
        return f"macosx_{version.partition('.')[0]}_0_{platform.machine()}"
    plain = re.sub(r"[-.]", "_", sysconfig.get_platform())
    if not plain.startswith("linux_") or shutil.which("objdump") is None:
        return plain
    headers = subprocess.run(["objdump", "-p", extension], capture_output=True, text=True, check=True).stdout
    minors = [int(minor) for minor in re.findall(r"\bGLIBC_2\.(\d+)", headers)]
    others = re.findall(r"NEEDED\s+(?!lib(?:c|m|pthread)\.so|ld-linux)\S", headers)
    return plain if others or not minors else f"manylinux_2_{max(17, *minors)}{plain.removeprefix('linux')}"


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        is_from_sdist = Path(self.root, "PKG-INFO").exists()  # which has the viewer ready
        if not is_from_sdist:
            self.make("python")
        if self.target_name == "sdist":
            build_data["force_include"] |= {path: path for path in (*VIEWER, "build/vendor")}
            return
        # `make dist` has cross-compiled one for an old glibc. pip builds one for this machine.
        extension = os.environ.get("WHEEL_EXTENSION", EXTENSION)
        if extension == EXTENSION:
            self.make("wheel-extension")
        system = os.environ.get("WHEEL_PLATFORM") or platform_tag(Path(self.root, extension))
        build_data["pure_python"] = False
        build_data["tag"] = f"cp310-abi3-{system}"
        if version != "editable":
            metadata = f"trialscope-{self.metadata.version}.dist-info"
            build_data["force_include"] |= VIEWER | {extension: "trialscope/_native.abi3.so"}
            build_data["force_include"][LICENCES] = f"{metadata}/licenses/{Path(LICENCES).name}"

    def make(self, target: str) -> None:
        if shutil.which("make") is None:
            sys.exit("Building trialscope needs make and a C compiler. Install them, or install its wheel.")
        # pip hides what a build prints, so missing system packages are named, and not installed.
        environment = {"CFLAGS": "-O3", **os.environ, "INSTALL_PACKAGES": "no", "MAKEFLAGS": ""}
        command = ["make", "--no-print-directory", target, f"PYTHON={sys.executable}"]
        if subprocess.run(command, cwd=self.root, env=environment).returncode != 0:
            sys.exit("trialscope could not be built. The lines above say why; its wheel needs no building.")
