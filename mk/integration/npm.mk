INTEGRATION_PARTS += integration-npm
.PHONY: integration-npm

integration-npm: packed-js
	$(SHARING_COMPILES) $(NODE_TEST_WITH_NETWORK) --test-concurrency=1 tests/integration/npm/*.test.js
