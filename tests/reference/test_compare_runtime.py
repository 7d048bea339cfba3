"""runtime against NVIDIA's package, on the same fake library."""

from compare import compared, run, runtime, status

# The reference wraps the callback; culean hands an address with integer data straight to CUDA.
DELIBERATE_CALLS = {"cudaDeviceRegisterAsyncNotification", "cudaStreamAddCallback"}
# These do not reach the library that the fake stands in for.
ELSEWHERE = {"make_cudaExtent", "make_cudaPitchedPtr", "make_cudaPos"}


def test_every_public_name_exists_with_the_same_shape():
    _, theirs, found = compared(status.surface, "runtime")
    assert len(theirs) > 600
    assert found == {}


def test_every_member_has_the_same_place_and_type():
    _, theirs, found = compared(runtime.every_member)
    assert len(theirs) > 400
    for path, (ours, reference) in found.items():
        assert path[-1] in ("bytes", "phGraph_out"), (path, ours, reference)
        assert (ours[0], reference[0]) == (None, "raises AttributeError")


def test_every_function_passes_and_returns_the_same():
    plan = run("reference", status.plan, "runtime")
    del plan["getLocalRuntimeVersion"]
    ours, _, found = compared(runtime.every_call, plan)
    for name in ("cudaGraphExecUpdate", "cudaGetDriverEntryPoint", "cudaGetDriverEntryPointByVersion"):
        assert status.differs_by_an_output(*found.pop((name, 0, "failure")))
    assert {key: pair for key, pair in found.items() if key[0] not in DELIBERATE_CALLS} == {}
    assert plan.keys() - {name for (name, _, _), call in ours.items() if call["received"]} == ELSEWHERE


def test_each_list_that_the_reference_measures_is_held_to_the_same_count():
    plan = {name: lists for name, lists in run("reference", status.plan, "runtime").items() if lists}
    _, theirs, found = compared(runtime.counts_of_lists, plan)
    assert len(theirs) > 20
    assert found == {}
