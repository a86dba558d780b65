# The main tests, on the oldest Python and PyTorch that are supported. `make integration-oldest-all` runs all that apply.

INTEGRATION_PARTS += integration-oldest
.PHONY: integration-oldest integration-oldest-all
ON_OLDEST = $(WITH_PACKAGE) $(ON_ONE_CORE) build/oldest/bin/python -m pytest -q -W ignore::FutureWarning
# These need Triton, smdebug or a newer compiler. FSDP2 did not yet run on a CPU.
NEWEST_ONLY := compiled_activations device gpu gpu_setups launches smdebug

integration-oldest: build/oldest/.installed
	$(ON_OLDEST) $$(grep -v '^#' tests/python/oldest/main-tests.txt)

integration-oldest-all: build/oldest/.installed built built-tests
	$(ON_OLDEST) tests/python/pytorch $(patsubst %,--ignore tests/python/pytorch/test_%.py,$(NEWEST_ONLY))
	$(ON_OLDEST) tests/blowups
	$(ON_OLDEST) tests/silent -k 'not fully_sharded'

build/oldest/.installed: tests/python/oldest/requirements.txt | $(UV)
	@python=$$(scripts/find-python.sh 3.10 build/python3.10) && \
		scripts/make-venv.sh $(@D) $< "$$python" --excludes tests/python/oldest/unused.txt
	@touch $@
