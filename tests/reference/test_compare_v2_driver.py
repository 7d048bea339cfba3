"""_v2.driver and _v2.nvrtc against NVIDIA's package, on the same fake libraries."""

import functools

import pytest
from compare import compared, raising, run, v2_driver

ARGUMENTS = {"driver": v2_driver.driver_arguments, "nvrtc": v2_driver.nvrtc_arguments}
# Function -> the part of a call that differs. test_v2_driver.py says what culean does.
DELIBERATE = {
    # The reference has room for one item, however many the driver writes.
    "device_get_p2p_atomic_capabilities": "result",
    "mem_get_location_info": "result",
    # culean asks for the count, where the reference makes room for 64.
    "device_get_clique_info": "received",
}

libraries = pytest.mark.parametrize("library", ARGUMENTS)


@functools.cache
def plan(library):
    return run("reference", raising.plan, f"_v2.{library}")


@libraries
def test_every_public_name_exists_with_the_same_values_and_layout(library):
    ours, theirs, found = compared(raising.surface, f"_v2.{library}")
    assert len(theirs) > 50
    if library == "driver":
        # Only here does the reference leave a padding member out of a dtype.
        del ours["launch_attribute_dtype"][1]["pad"]
    assert {key: pair for key, pair in found.items() if pair[0] != pair[1]} == {}


@libraries
def test_every_member_has_the_same_place_and_type(library):
    _, theirs, found = compared(raising.every_member, f"_v2.{library}")
    assert theirs
    # The reference reads both as int64, against its own dtypes: int32 and uint64.
    assert found.keys() <= {("TextureDesc_v1", "address_mode"), ("TensorMap", "opaque")}


@pytest.mark.parametrize(("library", "per_thread"), [("driver", "0"), ("driver", "1"), ("nvrtc", "0")])
def test_every_function_passes_and_returns_the_same(library, per_thread):
    arguments = f"_v2.{library}", library, plan(library), ARGUMENTS[library], v2_driver.LISTS, v2_driver.C_NAMES
    ours, _, found = compared(raising.every_call, *arguments, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=per_thread)
    unexplained = {
        (*key, part): (our[part], their[part])
        for key, (our, their) in found.items()
        for part in our
        if our[part] != their[part] and DELIBERATE.get(key[0]) != part
    }
    assert unexplained == {}
    assert {name for name, _, _ in ours} == plan(library).keys()
    assert [key for key, call in ours.items() if not call["received"]] == []
