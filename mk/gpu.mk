# For a machine with a GPU. Elsewhere integration-pytorch runs the same code on the CPU.

.PHONY: test-gpu bench-gpu has-gpu gpu-kit gpu-kit-folder
has-gpu: python
	+@$(MAKE) build/torch/.installed
	@build/torch/bin/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("PyTorch finds no GPU.")'

test-gpu: has-gpu
	$(WITH_PACKAGE) build/torch/bin/python -m pytest -q $(patsubst %,tests/python/pytorch/test_%.py,device gpu gpu_setups)

bench-gpu: has-gpu
	$(WITH_PACKAGE) build/torch/bin/python tests/gpu/run.py --report build/gpu-report.md $(ONLY)

gpu-kit:
	$(call need,native python)
	+$(then) gpu-kit-folder

# The wheel's, which needs only an old glibc. The viewer is left out.
KIT_EXTENSION ?= $(if $(PROCESSOR),build/portable/$(PROCESSOR),build/wheel)/_native.abi3.so
KIT ?= build/gpu-kit

gpu-kit-folder: $(KIT_EXTENSION)
	@rm -rf $(KIT) && mkdir -p $(KIT) && cp tests/gpu/*.py tests/gpu/README.md $(KIT)
	@tar -C native/python --exclude __pycache__ -cf - trialscope | tar -C $(KIT) -xf -
	@cp $< $(KIT)/trialscope/_native.abi3.so
	@echo "Copy $(KIT)/ ($$(du -sh $(KIT) | cut -f1)) to a machine with a GPU, and there run: python run.py"
