# The core under Emscripten: a standalone module, with no generated JavaScript.

# emcc takes longer to start than its clang does to compile a file, so it only links. One that the user names does both.
WASM_CC = $(if $(filter file,$(origin EMCC)),$(call clang_at,$(lastword $(filter -O%,$(WASM_FLAGS)))),$(EMCC))
# clang_at(level of optimisation)
clang_at = $(or $(WASM_CLANG$(1)),$(call once,WASM_CLANG$(1),scripts/wasm-compiler.sh -msimd128 $(1)), \
	$(error Emscripten did not say how it runs clang. Try make EMCC=emcc))
EMCC ?= emcc
ZLIB_PARTS := adler32 crc32 deflate inffast inflate inftrees trees zutil
YAML_PARTS := $(addprefix yaml/,api parser reader scanner)
VENDORED := $(patsubst %,build/vendor/%.c,cJSON protobuf-c/protobuf-c $(YAML_PARTS) $(ZLIB_PARTS))
# The command has a module of its own, so that the page's stays small.
READER_SOURCES := $(filter-out shared/command/%,$(CORE_SOURCES)) $(VENDORED) $(wildcard wasm/*.c)
COMMAND_SOURCES := $(CORE_SOURCES) $(VENDORED) $(wildcard wasm/cli/*.c)
# Some builds of Emscripten turn inlining off, even of the smallest functions.
WASM_FLAGS := -O3 -finline-functions -msimd128 -DNDEBUG -DNO_GZIP

# At most 2 GB, so that no pointer is negative in JavaScript.
# What a module imports is undefined here.
WASM_LINK_FLAGS := --no-entry -sSTANDALONE_WASM -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sINITIAL_MEMORY=1MB \
	-sTOTAL_STACK=512KB -sFILESYSTEM=0 -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0

build/vendor/.fetched: scripts/fetch-wasm-sources.sh
	@$< $(@D)
	@touch $@

$(VENDORED): build/vendor/.fetched ;

build/objects/wasm/%.o: %.c $(GENERATED) build/vendor/.fetched mk/wasm.mk
	@mkdir -p $(@D)
	$(call SHOW,emcc) $(WASM_CC) $(CORE_FLAGS) -isystem build/vendor $(call warnings_for,$<) $(WASM_FLAGS) $(EMCC_CFLAGS) \
		-MMD -MP -c $< -o $@

# Their time goes in reading, so size matters more.
build/objects/wasm/shared/check/%.o: WASM_FLAGS += -Os
build/objects/wasm/build/vendor/yaml/%.o: WASM_FLAGS += -Os

build/js/trialscope.wasm: $(call objects,wasm,$(READER_SOURCES))
build/js/command.wasm: $(call objects,wasm,$(COMMAND_SOURCES))
build/js/trialscope.wasm build/js/command.wasm:
	@mkdir -p $(@D)
	$(call SHOW,link) $(EMCC) $(WASM_FLAGS) $(WASM_LINK_FLAGS) $^ -o $@
