# The Python package, laid out in build/python as links to its sources, and the environments that have it.

PYTHON ?= python3
# Many container images set it. Each test process would then compile its framework again, which doubles its start-up.
unexport PYTHONDONTWRITEBYTECODE
BINDING_SOURCES := $(wildcard native/python/binding/*.c)
PRINT_INCLUDE := import sysconfig; print(sysconfig.get_path("include"))
PYTHON_INCLUDE = $(call once,PYTHON_INCLUDE,$(PYTHON) -c '$(PRINT_INCLUDE)')
# The stable ABI gives its slots as `void *`, which ISO C forbids for functions.
BINDING_FLAGS = -isystem $(PYTHON_INCLUDE) -Wno-pedantic
EXTENSION := build/python/trialscope/_native.abi3.so
EXTENSION_FLAGS := -shared $(if $(filter Darwin,$(shell uname)),-undefined dynamic_lookup,-Xlinker --gc-sections)
PYTHON_SOURCES := $(shell find native/python/trialscope -type f -not -path '*/__pycache__/*')
PYTHON_LINKS := $(patsubst native/%,build/%,$(PYTHON_SOURCES))
HOST_SCRIPTS := $(patsubst %,build/python/trialscope/_hosts/%.js,notebook tensorboard)

.PHONY: built-python
built-python: $(EXTENSION) $(PYTHON_LINKS) $(HOST_SCRIPTS) build/python/trialscope/_site built-site
	@:

build/objects/binding/%.o: %.c $(GENERATED) mk/native.mk mk/python.mk
	@mkdir -p $(@D)
	$(call SHOW,cc) $(CC) $(NATIVE_FLAGS) $(WARNINGS) $(BINDING_FLAGS) -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) \
		-MMD -MP -c $< -o $@

# The extension has its own copy of the libraries, from the sources that the wasm uses, so it runs anywhere.
VENDORED_FLAGS := -DNO_GZIP -DENABLE_LOCALES
build/objects/vendored/%.o: %.c build/vendor/.fetched mk/python.mk
	@mkdir -p $(@D)
	$(call SHOW,cc) $(CC) -w -isystem build/vendor $(VENDORED_FLAGS) -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) \
		-c $< -o $@

$(EXTENSION): $(call objects,binding,$(BINDING_SOURCES)) build/lib/libtrialscope.a $(call objects,vendored,$(VENDORED))
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(EXTENSION_FLAGS) $(LDFLAGS) $^ -lm -ldl -pthread -o $@

$(PYTHON_LINKS): build/%: native/%
	@mkdir -p $(@D) && ln -sf "$(CURDIR)/$<" $@

build/python/trialscope/_site: | built-site
	@mkdir -p $(@D) && ln -sfn ../../site $@

# What puts the viewer into a notebook, and into TensorBoard.
$(HOST_SCRIPTS): build/python/trialscope/_hosts/%.js: web/hosts/%.ts $(wildcard web/hosts/*.ts) $(NPM_INSTALLED)
	$(call SHOW,esbuild) $(NPM_BIN)/esbuild $< --bundle --format=esm --target=es2022 --minify --log-level=warning --outfile=$@

UV := build/uv/.installed

$(UV):
	@echo "About to install, into $(@D)/: uv"
	@rm -rf $(@D) && $(PYTHON) -m venv $(@D) && $(@D)/bin/pip install --quiet --disable-pip-version-check uv==0.13.15
	@touch $@

# A Python environment, from a list of requirements; its rule needs `| $(UV)`. The argument, if any, is the interpreter.
define make_venv
	@scripts/make-venv.sh $(@D) $< $(or $(1),$(PYTHON))
	@touch $@
endef

# It is not made anew, since users install their own frameworks into it.
.venv/.installed: pyproject.toml | built-python
	@echo "About to install, into .venv/: trialscope and numpy"
	@[ -x .venv/bin/pip ] || $(PYTHON) -m venv .venv
	@.venv/bin/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.has-torch: .venv/.installed
	@.venv/bin/python -c 'import torch' 2>/dev/null || { echo "About to install, into .venv/: PyTorch, which is large"; \
		.venv/bin/pip install --quiet --disable-pip-version-check torch; }
	@touch $@

include mk/dist.mk
