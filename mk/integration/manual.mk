# The manual's samples. Those in Python for PyTorch, MXNet, S3, exports and notebooks are run by those parts.

INTEGRATION_PARTS += integration-manual
.PHONY: integration-manual

integration-manual: build/torch/.installed build/frameworks/.installed
	$(WITH_PACKAGE) $(ON_ONE_CORE) $(NODE_TEST) tests/integration/manual/*.test.js
	$(WITH_PACKAGE) KERAS_BACKEND=tensorflow $(TEST_FRAMEWORKS) $(patsubst %,$(FRAMEWORK_TESTS),manual)
