# Linters, formatters and the type checker.

C_FILES := $(shell find shared native wasm tests -name '*.[ch]')
TIDIED := $(patsubst %,build/tidied/%.ok,$(filter %.c,$(C_FILES)))
LINTERS := build/linters/bin
# Not the script in bin/, which would start Python for each file. Huge pages spare it nine page faults in ten.
CLANG_TIDY := GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432 \
	build/linters/lib/python*/site-packages/clang_tidy/data/bin/clang-tidy
# The analyzer's budget for a function, as in its shallow mode. The default is three times this, and so is its time.
ANALYZER_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=75000

.PHONY: linted formatted lint-c lint-web lint-scripts lint-python lint-imports
# The long single jobs go first, so that clang-tidy fills the cores around them.
linted: lint-python lint-web lint-c lint-scripts lint-imports

build/linters/.installed: scripts/linter-requirements.txt | $(UV)
	$(make_venv)

build/tidied/%.ok: % $(filter %.h,$(C_FILES)) $(GENERATED) .clang-tidy | build/linters/.installed
	@mkdir -p $(@D)
	$(call SHOW,tidy) $(CLANG_TIDY) --quiet $< -- $(NATIVE_FLAGS) $(BINDING_FLAGS) $(ANALYZER_FLAGS) \
		2>$@.log || { cat $@.log; exit 1; }
	@touch $@

lint-c: $(TIDIED) build/linters/.installed
	@echo "  clang-format" && $(LINTERS)/clang-format --dry-run --Werror $(C_FILES)

lint-web: $(NPM_INSTALLED)
	$(NPM_BIN)/tsc
	$(NPM_BIN)/eslint --max-warnings 0
	$(NPM_BIN)/prettier --log-level warn --check .

lint-scripts: build/linters/.installed
	$(LINTERS)/ruff check --quiet --no-cache
	$(LINTERS)/ruff format --quiet --no-cache --check
	shellcheck scripts/*.sh .ci/run

lint-imports: $(NPM_INSTALLED) build/linters/.installed
	node scripts/check-imports.js

# Against the frameworks' own types.
lint-python: build/torch/.installed
	build/torch/bin/mypy

formatted: build/linters/.installed $(NPM_INSTALLED)
	@$(LINTERS)/clang-format -i $(C_FILES)
	@$(NPM_BIN)/prettier --log-level warn --write .
	@$(LINTERS)/ruff format --quiet --no-cache
