"""driver and nvrtc against NVIDIA's package, on the same fake libraries."""

import functools

import pytest
from compare import both, differences, driver, run, status
from served import MAJOR

ARGUMENTS = {"driver": driver.driver_arguments, "nvrtc": driver.nvrtc_arguments}
# The reference writes four floats into room for one, which can end its process.
UNSAFE = ("cuTexRefGetBorderColor",)
DELIBERATE_CALLS = {
    # The reference wraps the callback; culean hands an address with integer data straight to CUDA.
    "driver": {"cuDeviceRegisterAsyncNotification", "cuStreamAddCallback", "cuLogsRegisterCallback"}
    # The reference takes one float, and the driver reads four.
    | {"cuTexRefSetBorderColor"}
    # The reference cuts these eight binary bytes at the first zero.
    | {"cuDeviceGetLuid"},
    "nvrtc": set(),
}
# culean asks for the size first, so it is that call which fails.
FAILS_EARLIER = {
    f"nvrtcGet{name}" for name in ("SupportedArchs", "PTX", "CUBIN", "LTOIR", "OptiXIR", "TileIR", "ProgramLog")
}
# culean gives the output that tells why.
SAYS_WHY = {"cuGraphExecUpdate", "cuGetProcAddress", "nvrtcGetBundledHeadersInfo"}
SAYS_WHY |= {"nvrtcInstallBundledHeaders", "nvrtcRemoveBundledHeaders"}
READ_ONLY_IN_REFERENCE = {"bytes", "phGraph_out", "dsts", "srcs", "dstActBytes"}

modules = pytest.mark.parametrize("module", ARGUMENTS)


@functools.cache
def plan(module):
    return run("reference", status.plan, module)


def compared_both_ways(scenario, *arguments, **settings):
    ours, theirs = both(scenario, *arguments, **settings)
    return ours, theirs, differences(ours, theirs)


@modules
def test_every_public_name_exists_with_the_same_shape(module):
    ours, theirs, found = compared_both_ways(status.surface, module)
    assert len(theirs) > {12: 25, 13: 30}[MAJOR]
    # The reference sorts this enum's 1 << 31 as if it were positive.
    assert sorted(ours.get("CUCoredumpGenerationFlags", ())) == sorted(theirs.get("CUCoredumpGenerationFlags", ()))
    assert {key: pair for key, pair in found.items() if key in theirs and key != "CUCoredumpGenerationFlags"} == {}


@modules
def test_every_member_has_the_same_place_and_type(module):
    _, theirs, found = compared_both_ways(status.every_member, module, module)
    assert theirs or (module, MAJOR) == ("nvrtc", 12)
    for path, (ours, reference) in found.items():
        assert path[-1] in READ_ONLY_IN_REFERENCE, (path, ours, reference)
        assert (ours[0], reference[0]) == (None, "raises AttributeError")


@pytest.mark.parametrize(("module", "per_thread"), [("driver", "0"), ("driver", "1"), ("nvrtc", "0")])
def test_every_function_passes_and_returns_the_same(module, per_thread):
    arguments = module, module, plan(module), ARGUMENTS[module], UNSAFE
    ours, _, found = compared_both_ways(
        status.every_call, *arguments, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=per_thread
    )
    for key in [key for key in found if key[0] in SAYS_WHY and key[2] == "failure"]:
        assert status.differs_by_an_output(*found.pop(key))
    unexplained = {
        (name, index, way): pair
        for (name, index, way), pair in found.items()
        if name not in DELIBERATE_CALLS[module] and not (way == "failure" and name in FAILS_EARLIER)
    }
    assert unexplained == {}
    reached = {name for (name, _, _), call in ours.items() if call["received"]}
    assert plan(module).keys() - reached <= {*UNSAFE, "cuTexRefSetBorderColor"}


@pytest.mark.parametrize(("setting", "flags"), [("0", 0), ("1", 2)])
def test_the_driver_is_asked_for_the_same_versions(setting, flags):
    ours, theirs = (
        run(
            side,
            driver.requests,
            {name: lists for name, lists in plan("driver").items() if name not in UNSAFE},
            CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=setting,
        )
        for side in ("culean", "reference")
    )
    assert len(ours) > {12: 450, 13: 500}[MAJOR]
    assert ours <= theirs
    assert ("cuLaunchKernel", 7000 if flags else 4000, flags) in ours


def test_kernel_arguments_have_the_same_bytes():
    _, _, found = compared_both_ways(driver.kernel_arguments)
    # Only culean takes a c_void_p whose type is None.
    assert [key[1:] for key in found] == [("c_void_p", None)]


@modules
def test_each_list_that_the_reference_measures_is_held_to_the_same_count(module):
    """The property tests take their lengths from api/, so they would agree with a wrong one."""
    ours, theirs = both(status.counts_of_lists, module, plan(module), ARGUMENTS[module])
    assert len(theirs) > {"driver": 30, "nvrtc": 2}[module]
    assert {key: ours.get(key) for key in theirs} == theirs
