# The test programs, and the three parts of `make test`.

SANITIZE := -O1 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED_LIBRARY := $(call objects,sanitized,$(LIBRARY_SOURCES))
CORE_TESTS := $(patsubst %.c,build/%,$(wildcard tests/core/test_*.c))
TEST_TOOLS := $(patsubst %.c,build/%,$(wildcard tests/tools/*.c) tests/kernels/properties.c)
NODE_TEST := node --test --test-reporter=spec

.PHONY: built-tests browser test-core test-node test-browser
built-tests: $(CORE_TESTS) $(TEST_TOOLS) build/tests/kernels/properties.wasm
	@:

build/objects/sanitized/%.o: %.c $(GENERATED) mk/native.mk mk/tests.mk
	@mkdir -p $(@D)
	$(call SHOW,cc) $(CC) $(NATIVE_FLAGS) -Inative/src $(call warnings_for,$<) $(SANITIZE) -MMD -MP -c $< -o $@

$(CORE_TESTS): build/%: build/objects/sanitized/%.o build/objects/sanitized/tests/core/support.o $(SANITIZED_LIBRARY)
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(SANITIZE) $^ $(NATIVE_LIBS) $(shell pkg-config --libs cmocka) -o $@

$(TEST_TOOLS): build/%: build/objects/sanitized/%.o $(SANITIZED_LIBRARY)
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(SANITIZE) $^ $(NATIVE_LIBS) -o $@

# A program that needs only the kernels builds for wasm and for Arm too.
KERNEL_SOURCES := $(wildcard shared/tensor/*.c) shared/base/array.c shared/format/crc32c.c native/src/crc32c_hardware.c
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

test-node: built built-tests
	$(NODE_TEST) tests/node/*.test.js

browser: $(NPM_INSTALLED)
	@scripts/find-chromium.sh >/dev/null || { echo "About to install, with Playwright: Chromium"; \
		$(NPM_BIN)/playwright-core install --with-deps --no-shell chromium; }

test-browser: built built-tests browser
	$(NODE_TEST) --test-concurrency=1 tests/browser/*.test.js

.PHONY: built-bench
BENCH_PROGRAMS := $(patsubst %.c,build/%,$(wildcard tests/bench/*.c))
built-bench: $(BENCH_PROGRAMS) build/tests/bench/kernels.wasm build/oracle/.installed \
	$(if $(filter size,$(or $(ONLY),size)),build/torch/.installed)
	@:

$(BENCH_PROGRAMS): build/%: build/objects/native/%.o build/lib/libtrialscope.a
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(LDFLAGS) $^ $(NATIVE_LIBS) -o $@

# A Python environment in build/, from a list of requirements. The argument, if any, is the interpreter.
define make_venv
	@echo "About to install, into $(@D)/: the Python packages in $<"
	@rm -rf $(@D) && $(or $(1),python3) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@
endef

# smdebug pins protobuf to 3.20, which on later Pythons has only its pure-Python form, and writes at under half the speed.
SMDEBUG_PYTHON ?= $(shell python3.10 -c 'import ensurepip; print("python3.10")' 2>/dev/null)

build/oracle/.installed: tests/integration/smdebug-requirements.txt
	$(call make_venv,$(SMDEBUG_PYTHON))

build/torch/.installed: tests/bench/torch-requirements.txt
	$(make_venv)
