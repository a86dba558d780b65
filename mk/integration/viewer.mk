# The viewer's journeys on real runs, in Chromium and Firefox.

INTEGRATION_PARTS += integration-viewer
.PHONY: integration-viewer

integration-viewer: build/torch/.installed build/frameworks/.installed
	$(WITH_PACKAGE) $(ON_ONE_CORE) $(NODE_TEST) --test-concurrency=1 tests/integration/viewer/*.test.js
