# The packages, in build/dist.

.PHONY: dist dist-wheel dist-sdist wheel-extension
HATCHLING := build/hatchling/bin/hatchling build --directory build/dist

dist: dist-js
	$(call need,native wasm python)
	+$(then) dist-wheel dist-sdist

build/hatchling/.installed: scripts/dist-requirements.txt | $(UV)
	$(make_venv)

dist-wheel: built-python build/wheel/_native.abi3.so build/hatchling/.installed
	@rm -f build/dist/*.whl
	@$(HATCHLING) --target wheel

dist-sdist: built-python build/hatchling/.installed
	@rm -f build/dist/trialscope-$(VERSION).tar.gz
	@$(HATCHLING) --target sdist

# For scripts/wheel_hook.py. In an sdist, this is all that is left to build.
wheel-extension:
	$(call need,native python)
	+$(then) build/wheel/_native.abi3.so

build/wheel/_native.abi3.so: $(EXTENSION)
	@mkdir -p $(@D)
	$(call SHOW,strip) strip -S -o $@ $<
