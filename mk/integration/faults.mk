# Kills, power cuts, failed calls, threads and a long run. They need Linux and glibc.

INTEGRATION_PARTS += integration-faults
.PHONY: built-faults integration-faults

INTERPOSED_TESTS := $(patsubst %,build/tests/faults/test_%,kills power_cuts writer_faults reader_faults)
INTERPOSED := $(shell awk -F', *' '/^WRAP/ { print $$2 }' tests/faults/interposer.c)
JOB_SOURCES := tests/faults/job.c tests/core/support.c
CMOCKA = $(shell pkg-config --libs cmocka)
SANITIZE_THREADS := -O1 -g -fsanitize=thread
DIGEST_WRITER := shared/digest/digest_writer.c
# What the writer's two threads both run. The reader has one.
THREADED_SOURCES := $(wildcard native/src/*/*.c shared/base/*.c shared/digest/*.c) shared/format/crc32c.c

build/objects/miniature/%.o: %.c $(GENERATED) mk/native.mk mk/integration/faults.mk
	@mkdir -p $(@D)
	$(call SHOW,cc) $(CC) $(NATIVE_FLAGS) -DTRC_DIGEST_WRITER_IN_MINIATURE $(SANITIZE) -MMD -MP -c $< -o $@

build/objects/threaded/%.o: %.c $(GENERATED) mk/native.mk mk/integration/faults.mk
	@mkdir -p $(@D)
	$(call SHOW,cc) $(CC) $(NATIVE_FLAGS) -DTRC_DIGEST_WRITER_IN_MINIATURE $(SANITIZE_THREADS) -MMD -MP -c $< -o $@

# With the libraries' own objects, so that their allocations can fail too.
$(INTERPOSED_TESTS): build/%: $(call objects,sanitized,%.c $(JOB_SOURCES) tests/faults/interposer.c tests/faults/disk_model.c \
		$(filter-out $(DIGEST_WRITER),$(LIBRARY_SOURCES))) $(call objects,miniature,$(DIGEST_WRITER)) $(call objects,vendored,$(VENDORED))
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(SANITIZE) $(INTERPOSED:%=-Xlinker --wrap=%) $^ -lm -ldl -pthread $(CMOCKA) -o $@

build/tests/faults/test_threads: $(call objects,threaded,tests/faults/test_threads.c $(JOB_SOURCES) $(THREADED_SOURCES)) \
		$(call objects,native,$(filter-out $(THREADED_SOURCES),$(LIBRARY_SOURCES)))
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(SANITIZE_THREADS) $^ $(NATIVE_LIBS) $(CMOCKA) -o $@

build/tests/faults/test_long_run: $(call objects,native,tests/faults/test_long_run.c $(JOB_SOURCES)) build/lib/libtrialscope.a
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(LDFLAGS) $^ $(NATIVE_LIBS) $(CMOCKA) -o $@

# ThreadSanitizer cannot start under the wider address randomisation of recent kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

built-faults: $(INTERPOSED_TESTS) build/tests/faults/test_threads build/tests/faults/test_long_run
	@:

# A small quarantine keeps the process small, and so quick to fork. Thousands of tiny trials are quickest in memory.
integration-faults: built-faults built
	@for test in $(INTERPOSED_TESTS); do echo "$$test"; \
		ASAN_OPTIONS=quarantine_size_mb=4 $(if $(wildcard /dev/shm),TMPDIR=/dev/shm) $$test || exit; done
	$(FIXED_ADDRESSES) build/tests/faults/test_threads
	build/tests/faults/test_long_run
	$(NODE_TEST) tests/faults/*.test.js
