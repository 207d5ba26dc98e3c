import os
import uuid

import pytest

from tests import servers
from tests.faults.proxy import proxy
from tests.faults.suite import KINDS, Suite
from tests.helpers import require


@pytest.fixture(scope="module")
def suite(s3_endpoint):
    with pytest.MonkeyPatch.context() as patch, proxy(s3_endpoint) as between:
        patch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
        yield Suite(f"s3://{servers.BUCKET}/{uuid.uuid4().hex}", between)


@pytest.mark.parametrize("seed", range(len(KINDS)), ids=KINDS)
def test_after_a_fault_and_a_rerun_the_release_has_the_clean_bytes(seed, suite):
    require(KINDS[seed] != "full_disk" or os.geteuid() == 0, "mounting a small disk needs root")
    assert suite.run(seed)[0] == KINDS[seed]
