# The Python packages, installed outside the checkout; and the wheel in TensorBoard and JupyterLab.

INTEGRATION_PARTS += integration-packages integration-dashboards
.PHONY: integration-packages integration-dashboards

integration-packages: dist-wheel dist-arm-wheel dist-sdist $(patsubst %,build/%/.installed,pytest torch oldest arm-python)
	$(SHARING_COMPILES) $(ON_ONE_CORE) build/pytest/bin/python -m pytest -q -o filterwarnings= tests/integration/packages

build/arm-python/.installed: scripts/fetch-arm-python.sh
	@$< $(@D)
	@touch $@

integration-dashboards: dist-wheel build/dashboards/.installed
	@build/uv/bin/uv pip install --quiet --python build/dashboards/bin/python --reinstall --no-deps --no-index build/dist/*.whl
	$(ON_ONE_CORE) $(NODE_TEST) --test-concurrency=1 tests/integration/dashboards/*.test.js

build/dashboards/.installed: tests/integration/dashboards/requirements.txt | $(UV)
	$(make_venv)
