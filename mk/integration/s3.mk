# For scripts/s3-server.sh, where SeaweedFS cannot be had.
build/moto/.installed: tests/integration/s3/moto-requirements.txt | $(UV)
	$(make_venv)
