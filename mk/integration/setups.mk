# Several processes, and the libraries that people train with: DeepSpeed, the Trainer, Accelerate, PEFT, TRL and others.

INTEGRATION_PARTS += integration-setups
.PHONY: integration-setups

integration-setups: build/setups/.installed
	$(WITH_PACKAGE) $(ON_ONE_CORE) build/setups/bin/python -m pytest -q tests/setups

# Apart from build/torch, whose trainers would import these at every start.
build/setups/.installed: tests/setups/requirements.txt | build/torch/.installed
	@scripts/make-venv.sh $(@D) $< $(PYTHON) --no-deps
	$(see_torch)
	@touch $@
