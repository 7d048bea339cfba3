"""cudla beside NVIDIA's package, on the fake library."""

import pytest
from compare import both, cudla, differences, raising


def test_names_signatures_enums_and_dtypes_agree():
    ours, theirs = both(raising.surface, "cudla")
    assert len(theirs) == 14 + 10 + 9 + 9
    assert differences(ours, theirs) == {}


@pytest.mark.parametrize("status", [0, 4, 0x40000006])
def test_every_function_passes_and_returns_the_same(status):
    ours, theirs = both(cudla.every_call, status)
    assert len({name for name, _ in theirs}) == 14
    assert differences(ours, theirs) == {}


def test_every_member_reads_and_writes_the_same():
    ours, theirs = both(cudla.plain_members)
    assert len(theirs) == 26
    # NVIDIA's package copies whatever lies behind the text.
    name = "ModuleTensorDescriptor", "name"
    assert ours.pop(name)[3] == theirs.pop(name)[3] == "text"
    assert differences(ours, theirs) == {}


def test_lists_of_addresses_read_and_write_the_same():
    assert differences(*both(cudla.address_lists)) == {}
