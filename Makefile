# Everything built goes to build/. CONTRIBUTING.md describes the targets.

VERSION := $(shell sed -n 's/^\#define TRS_VERSION "\(.*\)"/\1/p' native/include/trialscope.h)
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.PHONY: all native python demo demo-pytorch test test-integration bench lint format install clean

# `make V=1` shows each command in full.
SHOW = $(if $(V),,@printf '  %-8s %s\n' $(1) $@;)

# A public target first gets the system's packages, and then builds in a second make that can see them.
need = @scripts/install-packages.sh $(1)
then = @$(MAKE) $(if $(findstring -j,$(MAKEFLAGS)),,-j$(JOBS))

# once(VARIABLE, command): the command's output, for a variable that runs it only when first used.
once = $(eval $(1) := $$(shell $(2)))$($(1))

all:
	$(call need,native wasm python)
	+$(then) built

native:
	$(call need,native)
	+$(then) built-native

python:
	$(call need,native wasm python)
	+$(then) built-python

install: native
	+@$(MAKE) installed

demo: all
	@rm -rf build/demo/spirals
	build/examples/train build/demo/spirals --naive-softmax
	@node build/js/cli.js view build/demo/spirals

demo-pytorch: all
	+@$(MAKE) .venv/.has-torch
	@rm -rf build/demo/pytorch
	.venv/bin/python native/examples/watch_pytorch.py build/demo/pytorch
	@.venv/bin/trialscope view build/demo/pytorch

test:
	$(call need,native wasm python test)
	+$(then) built built-tests
	+$(then) --output-sync=target $(TEST_PARTS)

test-integration:
	$(call need,native wasm python test integration)
	+$(then) built built-tests browser
	+$(then) --output-sync=target --keep-going $(INTEGRATION_PARTS)

bench:
	$(call need,native wasm python test)
	+$(then) built built-bench
	PYTHONPATH="$(CURDIR)/build/python" node tests/bench/run.js $(ONLY)

lint:
	$(call need,native wasm python lint)
	+$(then) linted

format:
	$(call need,wasm lint)
	+$(then) formatted

clean:
	rm -rf build

include mk/native.mk mk/wasm.mk mk/web.mk mk/python.mk mk/tests.mk mk/gpu.mk mk/lint.mk $(sort $(wildcard mk/integration/*.mk)) mk/all.mk

.PHONY: built
built: built-native built-js built-site built-python .venv/.installed
	@:

-include $(shell find build/objects -name '*.d' 2>/dev/null)
