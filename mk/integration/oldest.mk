# The main tests, on the oldest Python and PyTorch that are supported. `make integration-oldest-all` runs all that apply.

INTEGRATION_PARTS += integration-oldest
.PHONY: integration-oldest integration-oldest-all
ON_OLDEST = $(WITH_PACKAGE) $(ON_ONE_CORE) build/oldest/bin/python -m pytest -q -W ignore::FutureWarning

integration-oldest: build/oldest/.installed
	$(ON_OLDEST) $$(grep -v '^#' tests/python/oldest/main-tests.txt)

integration-oldest-all: build/oldest/.installed built built-tests
	$(ON_OLDEST) tests/python/pytorch --ignore tests/python/pytorch/test_smdebug.py
	$(ON_OLDEST) tests/blowups
	$(ON_OLDEST) tests/silent

build/oldest/.installed: tests/python/oldest/requirements.txt | $(UV)
	@python=$$(scripts/find-python.sh 3.10 build/python3.10) && \
		scripts/make-venv.sh $(@D) $< "$$python" --excludes tests/python/oldest/unused.txt
	@touch $@
