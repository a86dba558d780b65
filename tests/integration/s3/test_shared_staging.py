"""Staging folders in a home folder that machines share, where every lock is local."""

import cluster as shared
import pytest


@pytest.fixture
def spool(tmp_path):
    return tmp_path / "staging_folders"


@pytest.fixture
def cluster(spool):
    with shared.Cluster(spool, has_boto3=True, DISK_LOCKS="local") as cluster:
        yield cluster


def test_running_workers_keep_their_staging_folders(cluster, address):
    shared.assert_running_workers_keep_their_steps(cluster, address, ["node1", "node2", "login"])


def test_a_suspended_worker_keeps_its_staging_folder(cluster, address, spool):
    shared.assert_a_suspended_worker_keeps_its_steps(cluster, address, spool)
