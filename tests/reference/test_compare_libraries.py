"""nvjitlink, nvvm, nvfatbin and cufile beside NVIDIA's package, on the fake libraries."""

import pytest
from compare import both, differences, libraries
from served import MAJOR

FUNCTIONS = {"nvjitlink": 16, "nvvm": 14, "nvfatbin": 12, "cufile": {12: 31, 13: 45}[MAJOR]}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_names_signatures_enums_and_dtypes_agree(name):
    assert differences(*both(libraries.surface, name)) == {}


@pytest.mark.parametrize(
    ("name", "status"),
    [
        *((name, 0) for name in FUNCTIONS),
        ("nvjitlink", 3),
        ("nvvm", 4),
        ("nvfatbin", 5),
        ("cufile", 5008),
        ("cufile", 5011),
    ],
)
def test_every_function_passes_and_returns_the_same(name, status):
    ours, theirs = both(libraries.calls, name, status)
    assert len(ours) == FUNCTIONS[name]
    if (name, status) == ("nvjitlink", 3):
        # culean reads the log of the linker that a failed creation leaves, and destroys it.
        del ours["create"][1][1:]
    assert [key for key, (_, received, _) in ours.items() if len(received) != 1] == ["op_status_error"] * (
        name == "cufile"
    )
    if name == "cufile":
        # NVIDIA's package drops the count.
        assert (ours.pop("use_count")[0], theirs.pop("use_count")[0]) == ("3", "None")
    assert differences(ours, theirs) == {}


def test_cufile_structs_read_and_write_the_same():
    ours, theirs = both(libraries.cufile_structs)
    assert len(ours) > {12: 15, 13: 130}[MAJOR]
    assert differences(ours, theirs) == {}
