# The packages, in build/dist.

.PHONY: dist dist-wheel dist-arm-wheel dist-sdist wheel-extension
HATCHLING := build/hatchling/bin/hatchling build --directory build/dist
# Zig's compiler has the headers and the symbols of every glibc, so any machine can build for an old one.
ZIG_CC = ZIG_GLOBAL_CACHE_DIR=build/zig ZIG_LOCAL_CACHE_DIR=build/zig \
	build/hatchling/lib/python*/site-packages/ziglang/zig cc
# That of PyTorch's own wheels, and of RHEL 8.
GLIBC := 2.28
PROCESSORS := x86_64 aarch64
# On Linux only. Elsewhere the wheel is built by the system's compiler, for that system.
PROCESSOR := $(if $(filter Linux,$(shell uname)),$(filter $(PROCESSORS),$(shell uname -m)))
PORTABLE_SOURCES := $(LIBRARY_SOURCES) $(BINDING_SOURCES) $(VENDORED)
PORTABLE_FLAGS := $(SYSTEM_FLAGS) -isystem build/vendor -isystem build/portable/include $(VENDORED_FLAGS) -w -O3 -g0 \
	-fPIC -fvisibility=hidden -ffunction-sections -fdata-sections

dist: dist-js
	$(call need,native wasm python)
	+$(then) dist-wheel $(if $(filter x86_64,$(PROCESSOR)),dist-arm-wheel) dist-sdist

build/hatchling/.installed: scripts/dist-requirements.txt | $(UV)
	$(make_venv)

# portable_wheel(processor): tells scripts/wheel_hook.py to take that extension.
portable_wheel = $(if $(1),WHEEL_EXTENSION=build/portable/$(1)/_native.abi3.so WHEEL_PLATFORM=manylinux_$(subst .,_,$(GLIBC))_$(1))

dist-wheel: built-python $(PROCESSOR:%=build/portable/%/_native.abi3.so) build/hatchling/.installed
	@rm -f build/dist/*.whl
	@$(call portable_wheel,$(PROCESSOR)) $(HATCHLING) --target wheel

# In a folder of its own, since pip refuses all the wheels that it is given if one is for another processor.
dist-arm-wheel: built-python build/portable/aarch64/_native.abi3.so build/hatchling/.installed
	@rm -rf build/dist/aarch64
	@$(call portable_wheel,aarch64) $(HATCHLING)/aarch64 --target wheel

dist-sdist: built-python build/hatchling/.installed
	@rm -f build/dist/trialscope-$(VERSION).tar.gz
	@$(HATCHLING) --target sdist

# The stable ABI is the same on both processors. But Debian's pyconfig.h only includes that of the processor.
build/portable/include/Python.h:
	@rm -rf $(@D) && mkdir -p $(@D) && cp -RL $(PYTHON_INCLUDE)/. $(@D)
	@cp /usr/include/$(PROCESSOR)-linux-gnu/$(patsubst /usr/include/%,%,$(PYTHON_INCLUDE))/pyconfig.h $(@D) 2>/dev/null || :

# Zig's own runtime would replace glibc's memcpy and mathematics with slower ones. x86 needs one to ask what it supports.
RUNTIME_x86_64 = $(shell $(CC) -print-libgcc-file-name)

define portable_rules
build/objects/$(1)/%.o: %.c $$(GENERATED) build/vendor/.fetched mk/dist.mk | build/portable/include/Python.h build/hatchling/.installed
	@mkdir -p $$(@D)
	$$(call SHOW,zig) $$(ZIG_CC) -target $(1)-linux-gnu.$$(GLIBC) $$(PORTABLE_FLAGS) -MMD -MP -c $$< -o $$@

build/portable/$(1)/_native.abi3.so: $$(call objects,$(1),$$(PORTABLE_SOURCES))
	@mkdir -p $$(@D)
	$$(call SHOW,link) $$(ZIG_CC) -target $(1)-linux-gnu.$$(GLIBC) -shared -O3 -s -Wl,--gc-sections -rtlib=none \
		$$^ $$(RUNTIME_$(1)) -lm -ldl -pthread -o $$@
endef
$(foreach processor,$(PROCESSORS),$(eval $(call portable_rules,$(processor))))
# Zig turns this off by name, so that a function's own target does not imply it.
build/objects/x86_64/native/src/system/crc32c_hardware.o: PORTABLE_FLAGS += -mcrc32

# For scripts/wheel_hook.py, when pip builds. In an sdist, this is all that is left to build.
wheel-extension:
	$(call need,native python)
	+$(then) build/wheel/_native.abi3.so

build/wheel/_native.abi3.so: $(EXTENSION)
	@mkdir -p $(@D)
	$(call SHOW,strip) strip -S -o $@ $<
