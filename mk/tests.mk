# The test programs, and the parts of `make test`.

SANITIZE := -O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED_LIBRARY := $(call objects,sanitized,$(LIBRARY_SOURCES))
CORE_TESTS := $(patsubst %.c,build/%,$(wildcard tests/core/test_*.c))
TEST_TOOLS := $(patsubst %.c,build/%,$(wildcard tests/tools/*.c) tests/kernels/properties.c)
# Given extra certificates, Node parses all of its own at every start, and the tests start it thousands of times.
QUICK_NODE := NODE_EXTRA_CA_CERTS= NODE_OPTIONS='--require "$(CURDIR)/tests/support/patient-wasm.cjs"'
NODE_TEST_WITH_NETWORK := node --test --test-reporter=spec
NODE_TEST := $(QUICK_NODE) $(NODE_TEST_WITH_NETWORK)
WITH_PACKAGE := $(QUICK_NODE) PYTHONPATH="$(CURDIR)/build/python"
PRINT_PACKAGES := import sysconfig; print(sysconfig.get_path("purelib"))

# Gives the environment that is being made the packages of build/torch, after its own.
see_torch = @build/torch/bin/python -c '$(PRINT_PACKAGES)' >"$$($(@D)/bin/python -c '$(PRINT_PACKAGES)')/torch.pth"

TEST_PARTS := test-browser test-node test-python test-core
.PHONY: built-tests browser $(TEST_PARTS)
built-tests: $(CORE_TESTS) $(TEST_TOOLS) build/tests/trialscope build/tests/kernels/properties.wasm build/tests/bench/write \
	build/tests/disk_layer.so
	@:

build/tests/disk_layer.so: tests/faults/disk_layer.c
	@mkdir -p $(@D)
	$(call SHOW,cc) $(CC) -std=c11 $(WARNINGS) -O1 -shared -fPIC $< -ldl -o $@

build/objects/sanitized/%.o: %.c $(GENERATED) mk/native.mk mk/tests.mk
	@mkdir -p $(@D)
	$(call SHOW,cc) $(CC) $(NATIVE_FLAGS) $(call warnings_for,$<) $(SANITIZE) -fPIC -MMD -MP -c $< -o $@

# The tests spend less time in these than the optimiser would.
COLD_SOURCES := $(filter $(addsuffix /%,$(addprefix shared/,api check command query sweep)),$(CORE_SOURCES))
$(call objects,sanitized,$(COLD_SOURCES)): SANITIZE += -O0

$(CORE_TESTS): build/%: build/objects/sanitized/%.o build/objects/sanitized/tests/core/support.o $(SANITIZED_LIBRARY)
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(SANITIZE) $^ $(NATIVE_LIBS) $(shell pkg-config --libs cmocka) -o $@

$(TEST_TOOLS): build/%: build/objects/sanitized/%.o $(SANITIZED_LIBRARY)
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(SANITIZE) $^ $(NATIVE_LIBS) -o $@

SANITIZED_BINDING := $(call objects,sanitized,$(BINDING_SOURCES))
$(SANITIZED_BINDING): WARNINGS += $(BINDING_FLAGS)

build/tests/_native.abi3.so: $(SANITIZED_BINDING) $(SANITIZED_LIBRARY)
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(EXTENSION_FLAGS) $(SANITIZE) $^ $(NATIVE_LIBS) -o $@

# The wheel's command, sanitized where the runtime can be preloaded, as gcc's can. Python itself leaks at exit.
ASAN_RUNTIME := $(if $(findstring gcc version,$(shell $(CC) -v 2>&1)),$(shell $(CC) -print-file-name=libasan.so))
build/tests/trialscope: $(if $(ASAN_RUNTIME),build/tests/_native.abi3.so,$(EXTENSION)) mk/tests.mk | .venv/.installed
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nLD_PRELOAD="%s" ASAN_OPTIONS=detect_leaks=0 exec "%s" "%s" "%s" "$$@"\n' "$(ASAN_RUNTIME)" \
		"$(CURDIR)/.venv/bin/python" "$(CURDIR)/tests/tools/command_with.py" "$(CURDIR)/$<" >$@ && chmod +x $@

# A program that needs only the kernels builds for wasm and for Arm too.
KERNEL_SOURCES := $(wildcard shared/tensor/*.c) shared/base/array.c shared/format/crc32c.c native/src/system/crc32c_hardware.c
KERNEL_INPUTS := $(KERNEL_SOURCES) $(wildcard shared/tensor/*.h shared/base/*.h) mk/tests.mk
KERNEL_FLAGS := $(CORE_FLAGS) -D_XOPEN_SOURCE=700 -Inative/src $(WARNINGS)

build/tests/%.wasm: tests/%.c $(KERNEL_INPUTS)
	@mkdir -p $(@D)
	$(call SHOW,emcc) $(EMCC) $(KERNEL_FLAGS) $(WASM_FLAGS) -sSTANDALONE_WASM -sINITIAL_MEMORY=32MB -sTOTAL_STACK=1MB \
		$< $(KERNEL_SOURCES) -o $@

build/tests/%-arm: tests/%.c $(KERNEL_INPUTS)
	@mkdir -p $(@D)
	$(call SHOW,cc) aarch64-linux-gnu-gcc $(KERNEL_FLAGS) -O3 -static $< $(KERNEL_SOURCES) -lm -o $@

test-core: $(CORE_TESTS)
	@for test in $^; do echo "$$test"; $$test || exit; done

test-node: built built-tests build/pytest/.installed
	$(NODE_TEST) tests/node/*.test.js

.PHONY: surface
surface: built build/pytest/.installed
	node tests/surface/shown.js >build/surface.txt && mv build/surface.txt tests/surface/surface.txt

browser: $(NPM_INSTALLED)
	@scripts/find-chromium.sh >/dev/null || { echo "About to install, with Playwright: Chromium"; \
		$(NPM_BIN)/playwright-core install --with-deps --no-shell chromium; }

test-browser: built built-tests browser
	$(NODE_TEST) --test-concurrency=1 tests/browser/*.test.js

.PHONY: built-bench
BENCH_PROGRAMS := $(patsubst %.c,build/%,$(wildcard tests/bench/*.c))
built-bench: $(BENCH_PROGRAMS) build/tests/bench/kernels.wasm build/oracle/.installed \
	$(if $(filter viewing,$(or $(ONLY),viewing)),browser build/pytest/.installed) \
	$(if $(filter size training observing,$(or $(ONLY),size)),build/oracle-torch/.installed)
	@:

$(BENCH_PROGRAMS): build/%: build/objects/native/%.o build/lib/libtrialscope.a
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(LDFLAGS) $^ $(NATIVE_LIBS) -o $@

test-python: built built-tests build/pytest/.installed
	$(WITH_PACKAGE) build/pytest/bin/python -m pytest -q tests/python/core

# The parts of `make test-integration` run side by side, each on one core. The files in mk/integration/ add to them.
ON_ONE_CORE := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# pip builds from an sdist and from a git URL, and so does npm. A file that all three have alike is compiled once.
CACHING_CC = $(wildcard /usr/lib/ccache/$(firstword $(CC)))
SHARING_COMPILES = $(if $(CACHING_CC),CC=$(CACHING_CC) EM_COMPILER_WRAPPER=ccache CCACHE_DIR="$(CURDIR)/build/ccache" CCACHE_DEPEND=1)
INTEGRATION_PARTS := integration-pytorch integration-blowups integration-zoo integration-peers
.PHONY: $(INTEGRATION_PARTS)

integration-pytorch: build/tests/disk_layer.so build/oracle-torch/.installed
	$(WITH_PACKAGE) $(ON_ONE_CORE) build/torch/bin/python -m pytest -q tests/python/pytorch

integration-blowups: build/torch/.installed
	$(WITH_PACKAGE) $(ON_ONE_CORE) build/torch/bin/python -m pytest -q tests/blowups

integration-zoo: build/torch/.installed
	$(WITH_PACKAGE) $(ON_ONE_CORE) build/torch/bin/python -m pytest -q tests/zoo

integration-peers: build/oracle/.installed build/torch/.installed build/tests/kernels/properties-arm
	$(WITH_PACKAGE) $(ON_ONE_CORE) $(NODE_TEST) --test-concurrency=1 tests/integration/*.test.js

build/pytest/.installed: tests/python/requirements.txt | $(UV)
	$(make_venv)

build/torch/.installed: tests/python/pytorch/requirements.txt | $(UV)
	$(make_venv)

# smdebug pins protobuf to 3.20, which on later Pythons has only its pure-Python form, and writes at under half the speed.
SMDEBUG_PYTHON ?= $(shell scripts/find-python.sh 3.10)

build/oracle/.installed: tests/integration/smdebug-requirements.txt | $(UV)
	$(call make_venv,$(SMDEBUG_PYTHON))

# smdebug for scripts that also need PyTorch: its own packages come first, and then those of build/torch.
build/oracle-torch/.installed: tests/integration/smdebug-requirements.txt | build/torch/.installed
	$(make_venv)
	$(see_torch)
