"""The wheel's command with another build of the extension: command_with.py EXTENSION [WORD...]"""

import importlib.util
import runpy
import sys

spec = importlib.util.spec_from_file_location("trialscope._native", sys.argv.pop(1))
assert spec and spec.loader
sys.modules[spec.name] = extension = importlib.util.module_from_spec(spec)
spec.loader.exec_module(extension)
runpy.run_module("trialscope", run_name="__main__")
