# The core's sources, libtrialscope and the example.

# At -O2, gcc does not vectorise the dtype conversions.
CFLAGS ?= -O3 -g
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes -Wvla $(if $(CI),-Werror)
# No fused multiply-add, so that every build rounds alike. Never fast-math: NaN is data here.
CORE_FLAGS := -std=c11 -ffp-contract=off -Ishared -isystem build/generated
LIBRARIES := libprotobuf-c libcjson yaml-0.1 zlib
SYSTEM_FLAGS := $(CORE_FLAGS) -D_XOPEN_SOURCE=700 -D_FILE_OFFSET_BITS=64 -pthread -Inative/include -Inative/src
NATIVE_FLAGS = $(SYSTEM_FLAGS) $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
NATIVE_LIBS = $(shell pkg-config --libs $(LIBRARIES)) -lm -ldl -pthread

GENERATED := $(patsubst shared/proto/%.proto,build/generated/%.pb-c.c,$(wildcard shared/proto/*.proto))
CORE_SOURCES := $(wildcard shared/*/*.c shared/*/*/*.c) $(GENERATED)
LIBRARY_SOURCES := $(CORE_SOURCES) $(wildcard native/src/*/*.c)
EXAMPLE_SOURCES := $(wildcard native/examples/*.c)

# objects(flavour, sources)
objects = $(patsubst %.c,build/objects/$(1)/%.o,$(2))
# Code that we did not write is not held to our warnings.
warnings_for = $(if $(filter build/%,$(1)),-w,$(WARNINGS))

# The number changes only with the ABI.
ifeq ($(shell uname),Darwin)
SHARED_LINK := libtrialscope.dylib
SHARED_LIBRARY := libtrialscope.0.dylib
SHARED_FLAGS = -dynamiclib -install_name @rpath/$(SHARED_LIBRARY) -Wl,-dead_strip
else
SHARED_LINK := libtrialscope.so
SHARED_LIBRARY := libtrialscope.so.0
SHARED_FLAGS = -shared -Wl,-soname,$(SHARED_LIBRARY) -Wl,--gc-sections -Wl,--no-undefined
endif

.PHONY: built-native installed
built-native: build/lib/libtrialscope.a build/lib/$(SHARED_LIBRARY) build/examples/train
	@:

$(GENERATED): build/generated/%.pb-c.c: shared/proto/%.proto
	@mkdir -p $(@D)
	$(call SHOW,protoc-c) protoc-c --proto_path=$(<D) --c_out=$(@D) $<

build/objects/native/%.o: %.c $(GENERATED) mk/native.mk
	@mkdir -p $(@D)
	$(call SHOW,cc) $(CC) $(NATIVE_FLAGS) $(call warnings_for,$<) -fPIC -fvisibility=hidden -ffunction-sections \
		-fdata-sections $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

build/lib/libtrialscope.a: $(call objects,native,$(LIBRARY_SOURCES))
	@mkdir -p $(@D) && rm -f $@
	$(call SHOW,ar) $(AR) rcs $@ $^

build/lib/$(SHARED_LIBRARY): $(call objects,native,$(LIBRARY_SOURCES))
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(SHARED_FLAGS) $(LDFLAGS) $^ $(NATIVE_LIBS) -o $@
	@ln -sf $(SHARED_LIBRARY) build/lib/$(SHARED_LINK)

build/examples/train: $(call objects,native,$(EXAMPLE_SOURCES)) build/lib/libtrialscope.a
	@mkdir -p $(@D)
	$(call SHOW,link) $(CC) $(LDFLAGS) $^ $(NATIVE_LIBS) -o $@

ABSOLUTE_PREFIX = $(if $(filter /%,$(firstword $(PREFIX))),,$(CURDIR)/)$(PREFIX)
DESTINATION = $(DESTDIR)$(ABSOLUTE_PREFIX)

installed:
	install -d "$(DESTINATION)/include" "$(DESTINATION)/lib/pkgconfig"
	install -m 644 native/include/trialscope.h "$(DESTINATION)/include"
	install -m 644 build/lib/libtrialscope.a "$(DESTINATION)/lib"
	install -m 755 build/lib/$(SHARED_LIBRARY) "$(DESTINATION)/lib"
	ln -sf $(SHARED_LIBRARY) "$(DESTINATION)/lib/$(SHARED_LINK)"
	sed -e 's|@PREFIX@|$(ABSOLUTE_PREFIX)|' -e 's|@VERSION@|$(VERSION)|' -e 's|@PRIVATE_LIBS@|$(NATIVE_LIBS)|' \
		native/trialscope.pc.in >"$(DESTINATION)/lib/pkgconfig/trialscope.pc"
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ] && [ "$(PREFIX)" = /usr/local ]; then ldconfig 2>/dev/null || :; fi
