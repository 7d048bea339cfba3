"""The Cython-level modules against those of cuda-bindings, and the rules of their trampolines."""

import compare
import pytest
from compare import capsules
from compare.capsules import LIBRARIES
from support import python

PER_THREAD = "CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM"


@pytest.fixture(scope="module")
def reference():
    return compare.run("reference", capsules.signatures, LIBRARIES)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_capsule_of_the_reference_has_the_same_signature(reference, library):
    ours = capsules.signatures([library])[library]
    assert len(reference[library]) >= 12
    assert {name: ours.get(name) for name in reference[library]} == reference[library]


@pytest.mark.parametrize(
    ("libraries", "per_thread"), [([name for name in LIBRARIES if name != "runtime"], "0"), (["driver"], "1")]
)
def test_each_capsule_reaches_the_same_function_with_the_same_arguments(reference, libraries, per_thread):
    names = {library: list(reference[library]) for library in libraries}
    ours, theirs = (
        compare.run(side, capsules.functions_reached, names, **{PER_THREAD: per_thread})
        for side in ("culean", "reference")
    )
    assert compare.differences(ours, theirs) == {}
    assert ours["cuStreamQuery"][0] == (
        "PFN_cuStreamQuery_v7000_ptsz" if per_thread == "1" else "PFN_cuStreamQuery_v2000"
    )


def test_inspected_pointers_are_the_librarys_own_under_the_same_keys():
    libraries = ["driver", "nvrtc", "nvjitlink", "nvvm"]
    ours, theirs = (compare.run(side, capsules.inspected, libraries) for side in ("culean", "reference"))
    assert ours["__cuStreamDestroy_v2"]
    # At CUDA 12 the reference does not look for these two.
    assert compare.differences(ours, theirs).keys() <= {"__nvrtcGetNVVM", "__nvrtcGetNVVMSize"} - theirs.keys()


def test_an_inspected_pointer_is_zero_where_the_library_lacks_the_function():
    python("""
        import fake, pytest
        fake.load("driver").set_version(12000)
        from cuda.bindings._internal.driver import _inspect_function_pointer
        assert _inspect_function_pointer("__cuGreenCtxCreate") == 0
        assert _inspect_function_pointer("__cuInit") != 0
        pytest.raises(KeyError, _inspect_function_pointer, "cuInit")
    """)


def test_a_first_call_may_come_after_python_has_shut_down():
    """The C library's exit handlers run then, as a dependant's static destructors do."""
    done = python("""
        import ctypes, fake
        from compare.capsules import address_of
        driver, libc = fake.load("driver"), ctypes.CDLL(None)
        ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint)(address_of("driver", "cuInit"))(0)
        # The fake writes 1 through the pointer, and the handler that runs next prints that byte.
        libc.calloc.restype = ctypes.c_void_p
        cell = ctypes.c_void_p(libc.calloc(1, 8))
        register = libc["__cxa_atexit"]
        register(libc.puts, cell, None)
        register(ctypes.c_void_p(address_of("driver", "cuDeviceGetCount")), cell, None)
        register(ctypes.c_void_p(address_of("nvvm", "nvvmCreateProgram")), cell, None)
    """)
    assert done.stdout == "\x01\n"


@pytest.mark.parametrize(
    ("library", "create", "destroy", "method"),
    [
        ("nvvm", "nvvmCreateProgram", "nvvmDestroyProgram", "destroy_program"),
        ("nvjitlink", "nvJitLinkCreate", "nvJitLinkDestroy", "destroy"),
        ("nvfatbin", "nvFatbinCreate", "nvFatbinDestroy", "destroy"),
    ],
)
def test_the_check_for_a_repeated_destroy_sees_the_capsules(library, create, destroy, method):
    python(f"""
        import ctypes, fake, pytest
        from compare.capsules import address_of
        from cuda.bindings.{library} import {method} as destroy_in_python

        def call(name, status=0):
            handle = ctypes.c_void_p(0x5000)
            with fake.load("{library}").answering(lambda call: status):
                function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)(address_of("{library}", name))
                assert function(ctypes.byref(handle), None, None) == status

        call("{create}")
        call("{destroy}")
        pytest.raises(ValueError, destroy_in_python, 0x5000)
        call("{create}", status=1)
        pytest.raises(ValueError, destroy_in_python, 0x5000)
        call("{create}")
        call("{destroy}", status=1)
        destroy_in_python(0x5000)
    """)
