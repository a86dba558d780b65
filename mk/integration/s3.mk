# The Python package on a real S3 server.

INTEGRATION_PARTS += integration-s3
.PHONY: integration-s3

# That environment has boto3, by way of smdebug, beside PyTorch.
integration-s3: build/tests/disk_layer.so build/oracle-torch/.installed build/oracle/.installed
	$(WITH_PACKAGE) $(ON_ONE_CORE) build/oracle-torch/bin/python -m pytest -q tests/integration/s3

# For scripts/s3-server.sh, where SeaweedFS cannot be had.
build/moto/.installed: tests/integration/s3/moto-requirements.txt | $(UV)
	$(make_venv)
