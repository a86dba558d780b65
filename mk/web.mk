# The npm package in build/js, and the static page in build/site.

TYPESCRIPT := $(shell find wasm web -name '*.ts')
NPM_INSTALLED := node_modules/.package-lock.json
TYPES := build/js/types/wasm/src/node.d.ts
NPM_BIN := node_modules/.bin
SITE_FILES := $(patsubst web/static/%,build/site/%,$(wildcard web/static/*))

.PHONY: built-js built-site
built-js: build/js/trialscope.wasm build/js/cli.js $(TYPES) build/js/config.schema.json
	@:
built-site: build/js/cli.js build/site/trialscope.wasm $(SITE_FILES) build/site/samples/.recorded
	@:

$(NPM_INSTALLED): package-lock.json
	@echo "About to install, into node_modules/: the npm packages in package-lock.json"
	@npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@

# Stands for every bundle.
build/js/cli.js: scripts/bundle.js $(TYPESCRIPT) build/js/trialscope.wasm package.json tsconfig.json $(NPM_INSTALLED)
	$(call SHOW,esbuild) node $<
	@chmod +x $@

$(TYPES): wasm/tsconfig.types.json $(filter wasm/src/%,$(TYPESCRIPT)) web/src/element-types.ts $(NPM_INSTALLED)
	$(call SHOW,tsc) $(NPM_BIN)/tsc -p $<

build/js/config.schema.json: build/js/cli.js build/js/trialscope.wasm
	$(call SHOW,schema) node $< rules --schema >$@

build/site/trialscope.wasm: build/js/trialscope.wasm
	@mkdir -p $(@D) && cp $< $@

$(SITE_FILES): build/site/%: web/static/%
	@mkdir -p $(@D) && cp $< $@

build/site/samples/.recorded: build/examples/train
	@rm -rf $(@D)
	$(call SHOW,train) $< $(@D)/healthy >/dev/null && $< $(@D)/blow-up --naive-softmax >/dev/null
	@touch $@
