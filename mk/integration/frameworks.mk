# The hooks for TensorFlow, Keras, XGBoost, JAX and MXNet. MXNet needs an old numpy, and so an environment of its own.

FRAMEWORK_PARTS := integration-tensorflow integration-jax integration-mxnet integration-examples
INTEGRATION_PARTS += $(FRAMEWORK_PARTS)
.PHONY: $(FRAMEWORK_PARTS)

TEST_FRAMEWORKS := $(ON_ONE_CORE) build/frameworks/bin/python -m pytest -q
FRAMEWORK_TESTS := tests/python/frameworks/test_%.py
packages_of = $$(build/$(1)/bin/python -c '$(PRINT_PACKAGES)')

integration-tensorflow: build/frameworks/.installed
	$(WITH_PACKAGE) KERAS_BACKEND=tensorflow $(TEST_FRAMEWORKS) \
		$(patsubst %,$(FRAMEWORK_TESTS),session keras keras_trace keras_on_tensorflow)

# With Keras on its other back ends. PyTorch comes from its own environment.
integration-jax: build/frameworks/.installed build/torch/.installed
	$(WITH_PACKAGE) KERAS_BACKEND=jax $(TEST_FRAMEWORKS) $(patsubst %,$(FRAMEWORK_TESTS),jax jax_trace keras keras_trace keras_on_jax xgboost)
	$(WITH_PACKAGE):"$(call packages_of,torch)" KERAS_BACKEND=torch $(TEST_FRAMEWORKS) \
		$(patsubst %,$(FRAMEWORK_TESTS),keras keras_trace)

integration-examples: build/frameworks/.installed build/mxnet/.installed
	$(WITH_PACKAGE) $(ON_ONE_CORE) $(NODE_TEST) tests/integration/frameworks/*.test.js

integration-mxnet: build/mxnet/.installed
	$(WITH_PACKAGE) $(ON_ONE_CORE) build/mxnet/bin/python -m pytest -q tests/python/mxnet

# One run of mypy sees both environments, for the types of JAX and XGBoost.
lint-python: build/frameworks/.installed
lint-python: export PYTHONPATH = $(shell echo build/frameworks/lib/python*/site-packages)

build/frameworks/.installed: tests/python/frameworks/requirements.txt | $(UV)
	$(make_venv)

build/mxnet/.installed: tests/python/mxnet/requirements.txt | $(UV)
	$(make_venv)

built-bench: $(if $(filter frameworks,$(or $(ONLY),frameworks)),build/frameworks/.installed build/mxnet/.installed)
