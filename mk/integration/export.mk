# What `trialscope export` writes, read by pandas, pyarrow and TensorBoard.

INTEGRATION_PARTS += integration-export
.PHONY: integration-export

integration-export: build/export/.installed
	$(WITH_PACKAGE) $(ON_ONE_CORE) build/export/bin/python -m pytest -q tests/integration/export

build/export/.installed: tests/integration/export/requirements.txt | $(UV)
	$(make_venv)
