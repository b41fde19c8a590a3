import uuid

import pytest
from hypothesis import settings

from plantwatch.broker.local import local_broker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    with local_broker(tmp_path_factory.mktemp("kafka")) as address:
        yield address


@pytest.fixture
def topic():
    return f"readings-{uuid.uuid4().hex[:8]}"


def pytest_collection_modifyitems(items):
    for item in items:
        if "brokers" in item.fixturenames:
            item.add_marker(pytest.mark.stream)
