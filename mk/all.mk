# `make test-all`: what `lint`, `test` and `test-integration` do, in an order that keeps every core busy.

.PHONY: test-all all-built system-packages

# One job more than there are cores, since installs and tests spend much of their time waiting.
crowded = @$(MAKE) $(if $(findstring -j,$(MAKEFLAGS)),,-j$$(($(JOBS) + 1)))

# Make puts off a target that must wait for a prerequisite until it has started all the rest. So each stage makes
# everything that the next one needs, which is then started in the order given.
FRAMEWORKS := $(patsubst %,build/%/.installed,torch frameworks oldest oracle-torch setups sweep-writers tensorboardx)
ENVIRONMENTS := $(patsubst %,build/%/.installed,linters pytest hatchling oracle oracle-torch setups export mxnet tensorboardx dashboards arm-python)
COMPILED := built built-tests built-fuzz built-faults build/tests/kernels/properties-arm \
	$(PROCESSORS:%=build/portable/%/_native.abi3.so)
PACKED := dist-wheel dist-arm-wheel dist-sdist packed-js
LONGEST_FIRST := integration-pytorch test-node integration-setups integration-zoo test-browser integration-silent \
	integration-packages integration-oldest integration-s3 integration-jax integration-tensorflow integration-peers \
	integration-faults integration-npm integration-viewer integration-fuzz
OTHER_PARTS = $(filter-out $(LONGEST_FIRST),$(INTEGRATION_PARTS) $(TEST_PARTS))

# The linters come last, as clang-tidy's many short jobs fill the cores to the end.
test-all:
	$(call need,python)
	+@$(MAKE) $(UV)
	+$(crowded) all-built $(FRAMEWORKS) $(WRITTEN_LOGS) $(WRITTEN_SWEEPS)
	+$(crowded) --output-sync=target --keep-going $(addprefix --assume-old=,$(COMPILED) $(PACKED) browser) \
		$(LONGEST_FIRST) $(OTHER_PARTS) linted

# This goes on while the frameworks download. So it must need none of them, or two makes would install one at once.
all-built:
	+@$(MAKE) system-packages $(NPM_INSTALLED)
	+@$(MAKE) $(filter-out $(FRAMEWORKS),$(ENVIRONMENTS)) $(COMPILED)
	+@$(MAKE) $(PACKED) browser

system-packages:
	$(call need,native wasm test lint integration)
