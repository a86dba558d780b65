# The viewer's journeys on real runs, in Chromium and Firefox.

INTEGRATION_PARTS += integration-viewer
.PHONY: integration-viewer

integration-viewer: build/torch/.installed $(WRITTEN_LOGS) $(WRITTEN_SWEEPS)
	$(WITH_PACKAGE) $(ON_ONE_CORE) $(NODE_TEST) tests/integration/viewer/*.test.js
