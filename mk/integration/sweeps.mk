# Small sweeps, written afresh by Lightning, the Trainer, Stable-Baselines3 and Ray Tune.

INTEGRATION_PARTS += integration-sweeps
.PHONY: integration-sweeps

SWEEP_WRITERS := $(addprefix tests/integration/sweeps/,write.py grid.py) $(wildcard tests/integration/sweeps/with_*.py)
WRITTEN_SWEEPS := build/sweeps/latest/.written build/sweeps/oldest/.written

build/sweeps/latest/.written: build/sweep-writers/.installed
build/sweeps/latest/.written: WRITERS := lightning trainer sb3 ray
build/sweeps/oldest/.written: build/oldest/.installed
build/sweeps/oldest/.written: WRITERS := lightning trainer

$(WRITTEN_SWEEPS): $(SWEEP_WRITERS)
	@rm -rf $(@D) && mkdir -p $(@D)
	$(ON_ONE_CORE) $(dir $(filter %/.installed,$^))bin/python $< $(@D) $(WRITERS) >$(@D).log 2>&1 || { cat $(@D).log; exit 1; }
	@touch $@

build/sweep-writers/.installed: tests/integration/sweeps/requirements.txt | build/torch/.installed
	@scripts/make-venv.sh $(@D) $< $(PYTHON) --no-deps
	$(see_torch)
	@touch $@

integration-sweeps: $(WRITTEN_SWEEPS)
	$(WITH_PACKAGE) $(ON_ONE_CORE) build/pytest/bin/python -m pytest -q tests/integration/sweeps
