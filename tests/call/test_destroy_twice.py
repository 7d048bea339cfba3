"""A repeated destroy raises, unless a creation by any route has since returned that address."""

import pytest
from support import python

# A double free would end the process, and a fake stays loaded for good: so each case has a process of its own.
PRELUDE = """
import ctypes, importlib, threading
import fake, pytest
name = {name!r}
library = fake.load(name) if {is_fake} else None
module = importlib.import_module("cuda.bindings." + name)
create, destroy, c_create, c_destroy = {{
    "nvjitlink": lambda: (
        lambda: module.create(1, ["-arch=sm_80"]), module.destroy, "nvJitLinkCreate", "nvJitLinkDestroy"
    ),
    "nvvm": lambda: (module.create_program, module.destroy_program, "nvvmCreateProgram", "nvvmDestroyProgram"),
    "nvfatbin": lambda: (lambda: module.create([], 0), module.destroy, "nvFatbinCreate", "nvFatbinDestroy"),
}}[name]()
def refused(handle):
    with pytest.raises(ValueError, match=destroy.__name__ + r"\\(\\).*destroyed already"):
        destroy(handle)
"""

pytestmark = pytest.mark.parametrize("name", ["nvjitlink", "nvvm", "nvfatbin"])


def check(name, code, is_fake):
    python(f"exec({PRELUDE.format(name=name, is_fake=is_fake)!r})\nif True:{code}")


def test_the_real_library_survives_it(name):
    code = """
        handles = [create() for _ in range(50)]
        for handle in handles:
            destroy(handle)
        for handle in handles:
            refused(handle)
        again = [create() for _ in range(50)]
        for handle in again:
            destroy(handle)
    """
    check(name, code, is_fake=False)


def test_only_a_successful_destroy_counts_and_no_other_use_is_checked(name):
    code = """
        with library.answering(lambda call: 1 if call.name == c_destroy else None):
            for _ in range(2):
                with pytest.raises(Exception, match=r"\\(1\\)"):
                    destroy(0x5000)
        with library.answering() as calls:
            destroy(0x5000)
            refused(0x5000)
            destroy(0)
            destroy(0)
            assert len(calls) == 3
            getattr(module, {"nvjitlink": "complete", "nvvm": "get_program_log_size", "nvfatbin": "size"}[name])(0x5000)
            assert calls[3][0] == 0x5000
    """
    check(name, code, is_fake=True)


def test_the_cython_level_creates_and_destroys_count_too(name):
    code = """
        from compare.capsules import address_of
        def call_below(symbol, handle):
            function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)(address_of(name, symbol))
            assert function(ctypes.byref(ctypes.c_void_p(handle)), None, None) == 0
        with library.answering(lambda call: call.write(0, 0x5000)):
            destroy(create())
            call_below(c_create, 0)
            destroy(0x5000)
            call_below(c_destroy, create())
            refused(0x5000)
    """
    check(name, code, is_fake=True)


def test_one_of_several_threads_destroys_each_handle(name):
    code = """
        handles, destroyed = range(0x1000, 0x1000 + 16 * 20_000, 16), []
        def work():
            for handle in handles:
                try:
                    destroy(handle)
                    destroyed.append(handle)
                except ValueError:
                    pass
        threads = [threading.Thread(target=work) for _ in range(4)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        assert sorted(destroyed) == list(handles)
    """
    check(name, code, is_fake=True)
