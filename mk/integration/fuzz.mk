# The libFuzzer targets in tests/fuzz/. They compile the wasm reader's libraries, so that ASan sees inside.

FUZZ_CC ?= $(call once,FUZZ_CC,scripts/find-clang.sh)
FUZZ_SECONDS ?= 600
FUZZ_PROGRAMS := $(patsubst tests/fuzz/fuzz_%.c,build/fuzz/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SOURCES := $(CORE_SOURCES) $(VENDORED) native/src/system/crc32c_hardware.c \
	$(filter-out tests/fuzz/fuzz_%,$(wildcard tests/fuzz/*.c))
FUZZ_SANITIZE := -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow

INTEGRATION_PARTS += integration-fuzz
.PHONY: fuzz built-fuzz integration-fuzz

fuzz:
	$(call need,native wasm fuzz)
	+$(then) built-fuzz
	FUZZ_SECONDS=$(FUZZ_SECONDS) node tests/fuzz/run.js $(ONLY)

integration-fuzz: built-fuzz
	node tests/fuzz/run.js

built-fuzz: $(FUZZ_PROGRAMS) build/tests/tools/write_trial build/tests/tools/native_reader
	@:

# tests/fuzz/null_offsets.c explains the recovery and the wrapping.
build/objects/fuzz/%.o: %.c $(GENERATED) build/vendor/.fetched
	@mkdir -p $(@D)
	$(call SHOW,clang) $(FUZZ_CC) $(CORE_FLAGS) -D_XOPEN_SOURCE=700 -DNO_GZIP -isystem build/vendor -Inative/src -w -O1 \
		-gline-tables-only -fno-omit-frame-pointer $(FUZZ_SANITIZE) -fno-sanitize-recover=all \
		-fsanitize-recover=pointer-overflow -MMD -MP -c $< -o $@

# The fuzzer spends next to no time in these.
$(call objects,fuzz,$(filter shared/command/% shared/sweep/%,$(CORE_SOURCES))): FUZZ_SANITIZE += -O0

# UBSan is for our own code. Loops over bytes would be slow with coverage, and teach the fuzzer nothing.
build/objects/fuzz/build/%.o: FUZZ_SANITIZE := -fsanitize=fuzzer-no-link,address
$(call objects,fuzz,$(ZLIB_PARTS:%=build/vendor/%.c) native/src/system/crc32c_hardware.c shared/format/crc32c.c \
	tests/fuzz/folder.c tests/fuzz/null_offsets.c): FUZZ_SANITIZE := -fsanitize=address

$(FUZZ_PROGRAMS): build/fuzz/%: build/objects/fuzz/tests/fuzz/fuzz_%.o $(call objects,fuzz,$(FUZZ_SOURCES))
	@mkdir -p $(@D)
	$(call SHOW,link) $(FUZZ_CC) -fsanitize=fuzzer,address,undefined -Wl,--wrap=__ubsan_handle_pointer_overflow $^ -lm -o $@
