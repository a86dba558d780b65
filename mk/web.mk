# The npm package in build/js, and the static page in build/site.

TYPESCRIPT := $(shell find wasm web -name '*.ts')
NPM_INSTALLED := node_modules/.package-lock.json
TYPES := build/js/types/wasm/src/entries/node.d.ts
NPM_BIN := node_modules/.bin
SITE_FILES := $(patsubst web/static/%,build/site/%,$(wildcard web/static/*))

.PHONY: js dist-js packed-js built-js built-site

# What npm runs when it installs from a git URL.
js:
	$(call need,native wasm)
	+$(then) built-js built-site

dist-js: js
	+@$(MAKE) packed-js

packed-js:
	@mkdir -p build/dist
	@npm pack --ignore-scripts --silent --pack-destination build/dist >/dev/null
	@rm -rf build/staged && mkdir build/staged && cp -R build/site build/staged/trialscope-site-$(VERSION)
	@tar -czf build/dist/trialscope-site-$(VERSION).tar.gz -C build/staged trialscope-site-$(VERSION) && rm -rf build/staged

built-js: build/js/trialscope.wasm build/js/command.wasm build/js/cli.js $(TYPES) build/js/config.schema.json
	@:
built-site: build/js/cli.js build/site/trialscope.wasm $(SITE_FILES) build/site/samples/.recorded
	@:

$(NPM_INSTALLED): package-lock.json
	@echo "About to install, into node_modules/: the npm packages in package-lock.json"
	@npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@

# Stands for every bundle.
build/js/cli.js: scripts/bundle.js scripts/licenses.js $(TYPESCRIPT) build/js/trialscope.wasm package.json tsconfig.json $(NPM_INSTALLED)
	$(call SHOW,esbuild) EMCC="$(EMCC)" node $<
	@chmod +x $@

$(TYPES): wasm/tsconfig.types.json $(filter wasm/src/%,$(TYPESCRIPT)) web/src/elements/types.ts $(NPM_INSTALLED)
	$(call SHOW,tsc) $(NPM_BIN)/tsc -p $<

build/js/config.schema.json: build/js/cli.js build/js/command.wasm
	$(call SHOW,schema) node $< rules --schema >$@

build/site/trialscope.wasm: build/js/trialscope.wasm
	@mkdir -p $(@D) && cp $< $@

$(SITE_FILES): build/site/%: web/static/%
	@mkdir -p $(@D) && cp $< $@

SAMPLE_FLAGS := --values-every 20 >/dev/null

build/site/samples/.recorded: build/examples/train
	@rm -rf $(@D)
	$(call SHOW,train) $< $(@D)/healthy $(SAMPLE_FLAGS) && $< $(@D)/blow-up --naive-softmax $(SAMPLE_FLAGS)
	@touch $@
