# No Mac runs the tests, so what calls the system or the processor is at least compiled for one.

INTEGRATION_PARTS += integration-macos
.PHONY: integration-macos

integration-macos: $(call objects,macos,$(wildcard native/src/*/*.c shared/tensor/*.c) $(BINDING_SOURCES))
	@echo "Compiled for macOS: $(words $^) files"

build/objects/macos/%.o: %.c $(GENERATED) build/vendor/.fetched | build/portable/include/Python.h build/hatchling/.installed
	@mkdir -p $(@D)
	@$(ZIG_CC) -target aarch64-macos $(SYSTEM_FLAGS) -isystem build/vendor -isystem build/portable/include -g0 \
		-fno-sanitize=all -Wall -Werror -MMD -MP -c $< -o $@
