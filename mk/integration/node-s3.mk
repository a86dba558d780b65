INTEGRATION_PARTS += integration-node-s3
.PHONY: integration-node-s3

integration-node-s3:
	$(NODE_TEST) tests/integration/node-s3/*.test.js
