import pytest


@pytest.fixture(scope="session", autouse=True)
def culean_is_under_test():
    import cuda.bindings

    assert "culean" in cuda.bindings.__path__[0]


@pytest.fixture
def fake_driver():
    import fake

    return fake.load("driver")
