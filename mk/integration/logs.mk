# TensorBoard logs and tfdbg dumps, written afresh by the real libraries. A dump holds this machine's paths, so none is
# committed.

INTEGRATION_PARTS += integration-logs
.PHONY: integration-logs

LOG_WRITERS := tests/integration/logs/write_with_%.py
WRITTEN_LOGS := $(patsubst %,build/logs/%/.written,torch tensorflow tensorboardx)

build/logs/torch/.written: build/torch/.installed tests/integration/logs/summary_writer_sweeps.py
build/logs/tensorflow/.written: build/frameworks/.installed tests/integration/logs/keras_sweep.py
build/logs/tensorboardx/.written: build/tensorboardx/.installed tests/integration/logs/summary_writer_sweeps.py

$(WRITTEN_LOGS): build/logs/%/.written: $(LOG_WRITERS)
	@rm -rf $(@D)
	$(ON_ONE_CORE) KERAS_BACKEND=tensorflow $(dir $(filter %/.installed,$^))bin/python $< $(@D) 2>$(@D).log || \
		{ cat $(@D).log; exit 1; }
	@touch $@

$(WRITTEN_LOGS): | build/logs
build/logs:
	@mkdir -p $@

build/tensorboardx/.installed: tests/integration/logs/requirements.txt | $(UV)
	$(make_venv)

integration-logs: $(WRITTEN_LOGS)
	$(WITH_PACKAGE) $(TEST_FRAMEWORKS) tests/integration/logs

built-bench: $(if $(filter logs,$(or $(ONLY),logs)),build/frameworks/.installed)
