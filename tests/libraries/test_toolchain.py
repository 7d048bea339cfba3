"""nvjitlink, nvvm and nvfatbin on the real libraries, which need no GPU."""

import codecs
import ctypes
import mmap
import pickle
import re

import compare
import pytest
import toolchain
from cuda.bindings import nvfatbin, nvjitlink, nvvm
from support import python
from toolchain import ADD_SEVEN, PTX, compile_ir, fetch, link, pack

ELF, FATBIN = b"\x7fELF", (0xBA55ED50).to_bytes(4, "little")


@pytest.fixture
def linker():
    handle = nvjitlink.create(1, ["-arch=sm_80"])
    yield handle
    nvjitlink.destroy(handle)


@pytest.fixture
def program():
    handle = nvvm.create_program()
    yield handle
    nvvm.destroy_program(handle)


@pytest.fixture
def packer():
    handle = nvfatbin.create([], 0)
    yield handle
    nvfatbin.destroy(handle)


def test_source_becomes_the_same_fatbin_as_with_nvidias_package():
    ours = compare.run("culean", toolchain.pipeline)
    assert ours["cubin"].startswith(ELF)
    assert b".text.fill" in ours["cubin"]
    assert ours["fatbin"].startswith(FATBIN)
    assert ours["cubin"] in ours["fatbin"]
    assert ours == compare.run("reference", toolchain.pipeline)


@pytest.mark.parametrize(
    "save",
    [lambda text: text.replace(b"\n", b"\r\n"), lambda text: codecs.BOM_UTF8 + text, bytes.rstrip, bytearray],
    ids=["CRLF", "byte order mark", "no last newline", "bytearray"],
)
def test_text_is_read_however_an_editor_saved_it(save):
    assert b".text.nothing" in link(nvjitlink.InputType.PTX, [save(PTX)], "-arch=sm_80")
    fatbin = pack(nvfatbin.add_ptx, save(PTX), "80", "nothing", "")
    assert b".text.nothing" in link(nvjitlink.InputType.FATBIN, [fatbin], "-arch=sm_80")
    assert re.search(rb"add\.s32\s+%r\d+, %r\d+, 7;", compile_ir(save(ADD_SEVEN)))


def test_ptx_without_a_terminator_is_not_read_past_its_end():
    memory = mmap.mmap(-1, mmap.PAGESIZE)
    memory.write(PTX + b"this is not PTX")
    assert b".text.nothing" in link(nvjitlink.InputType.PTX, [memoryview(memory)[: len(PTX)]], "-arch=sm_80")


def test_a_file_is_linked_by_a_path_in_any_script(linker, tmp_path):
    path = tmp_path / "\N{CYRILLIC SMALL LETTER YA} kernel.ptx"
    path.write_bytes(PTX)
    nvjitlink.add_file(linker, nvjitlink.InputType.PTX, path)
    nvjitlink.complete(linker)
    assert b".text.nothing" in fetch(nvjitlink.get_linked_cubin_size, nvjitlink.get_linked_cubin, linker)


def test_an_input_may_change_once_it_is_added(linker):
    source = bytearray(PTX + b"\0")
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, source, len(source), None)
    source[:] = bytes(len(source))
    nvjitlink.complete(linker)
    assert b".text.nothing" in fetch(nvjitlink.get_linked_cubin_size, nvjitlink.get_linked_cubin, linker)


def test_a_failure_has_its_status_and_its_log(program):
    nvvm.add_module_to_program(program, b"no such thing", 13, "broken.ll")
    with pytest.raises(nvvm.nvvmError, match=r"compile_program\(\): NVVM_ERROR_COMPILATION \(9\)") as caught:
        nvvm.compile_program(program, 0, [])
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.status, str(copy)) == (nvvm.nvvmError, 9, str(caught.value))
    assert b"broken.ll" in fetch(nvvm.get_program_log_size, nvvm.get_program_log, program)


def test_success_has_no_words():
    assert nvfatbin.get_error_string(nvfatbin.Result.SUCCESS) == ""


def test_outputs_take_bytes_and_refuse_short_and_other_read_only_buffers(linker, program, packer):
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, PTX, len(PTX), "nothing")
    nvjitlink.complete(linker)
    with pytest.raises(nvjitlink.nvJitLinkError):
        nvjitlink.add_file(linker, nvjitlink.InputType.PTX, "no such file")
    for size, get, handle in [
        (nvjitlink.get_linked_cubin_size, nvjitlink.get_linked_cubin, linker),
        (nvjitlink.get_error_log_size, nvjitlink.get_error_log, linker),
        (nvvm.get_compiled_result_size, nvvm.get_compiled_result, program),
        (nvvm.get_program_log_size, nvvm.get_program_log, program),
        (nvfatbin.size, nvfatbin.get, packer),
    ]:
        needed = size(handle)
        with pytest.raises(ValueError, match=rf"{get.__name__}\(\).* at least {needed} bytes, got one of {needed - 1}"):
            get(handle, bytearray(needed - 1))
        with pytest.raises(ValueError, match="writable"):
            get(handle, memoryview(b" " * needed))
        expected, fresh = bytearray(needed), b" " * needed
        get(handle, expected)
        get(handle, fresh)
        assert fresh == (expected if needed > 1 else bytes([32]))
        assert bytes([32])[0] == 32


def test_an_address_takes_an_output(packer):
    output = ctypes.create_string_buffer(nvfatbin.size(packer))
    nvfatbin.get(packer, ctypes.addressof(output))
    assert output.raw.startswith(FATBIN)


def test_sizes_and_counts_beyond_an_input_are_refused(linker, program, packer):
    for call in [
        lambda: nvjitlink.add_data(linker, 2, PTX, len(PTX) + 2, "a"),
        lambda: nvvm.add_module_to_program(program, b"abc", 4, "a"),
        lambda: nvvm.lazy_add_module_to_program(program, b"abc", 4, "a"),
        lambda: nvfatbin.add_ptx(packer, b"abc", 5, "80", "a", ""),
        lambda: nvfatbin.add_cubin(packer, b"abc", 4, "80", "a"),
        lambda: nvfatbin.add_ltoir(packer, b"abc", 4, "80", "a", ""),
        lambda: nvfatbin.add_tile_ir(packer, b"abc", 4, "a", ""),
        lambda: nvfatbin.add_index(packer, b"abc", 4, "a"),
        lambda: nvfatbin.add_reloc(packer, b"abc", 4),
        lambda: nvjitlink.create(2, ["-arch=sm_80"]),
        lambda: nvvm.compile_program(program, 1, []),
        lambda: nvvm.verify_program(program, 1, None),
        lambda: nvfatbin.create(["-64"], 2),
    ]:
        with pytest.raises(ValueError, match="at least"):
            call()


@pytest.mark.parametrize(
    ("name", "call"),
    [("nvjitlink", "version"), ("nvvm", "version"), ("nvfatbin", "version"), ("cufile", "get_version")],
)
def test_a_library_loads_at_the_first_call_and_a_missing_one_names_its_extra(name, call):
    code = f"""
        import sys
        from cuda.bindings import {name}
        assert not {{"numpy", "cuda.pathfinder", "cuda.bindings.driver"}} & sys.modules.keys()
        import cuda.pathfinder
        def missing(name):
            raise cuda.pathfinder.DynamicLibNotFoundError("nowhere")
        cuda.pathfinder.load_nvidia_dynamic_lib = missing
        {name}.{call}()
    """
    assert f"pip install 'culean[{name}]'" in python(code, check=False).stderr


@pytest.mark.parametrize("is_file", [False, True])
def test_the_linker_names_an_input_whose_name_has_since_been_freed(linker, tmp_path, is_file):
    ptx = PTX.replace(b".visible", b".extern .func absent();\n.visible").replace(b"ret;", b"call absent; ret;")
    path = tmp_path / "needs-more.ptx"
    path.write_bytes(ptx)
    if is_file:
        nvjitlink.add_file(linker, nvjitlink.InputType.PTX, bytearray(bytes(path)))
    else:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), bytearray(bytes(path)))
    with pytest.raises(nvjitlink.nvJitLinkError):
        nvjitlink.complete(linker)
    assert bytes(path) in fetch(nvjitlink.get_error_log_size, nvjitlink.get_error_log, linker)


def test_an_empty_log_writes_nothing_beside_an_empty_buffer(linker):
    memory = bytearray(b"x")
    nvjitlink.get_error_log(linker, memoryview(memory)[:0])
    assert memory == b"x"


def test_a_linker_that_cannot_be_made_names_the_option():
    with pytest.raises(nvjitlink.nvJitLinkError, match=r"\n.*-no-such-option"):
        nvjitlink.create(2, ["-arch=sm_80", "-no-such-option"])


def test_a_linker_that_cannot_be_made_is_destroyed():
    python("""
        import fake, pytest
        from cuda.bindings import nvjitlink
        def answer(call):
            if call.name == "nvJitLinkCreate":
                return call.write("handle", 77) or 1
            return destroyed.extend(call.numbers("handle")) if call.name == "nvJitLinkDestroy" else None
        destroyed = []
        with fake.load("nvjitlink").answering(answer), pytest.raises(nvjitlink.nvJitLinkError):
            nvjitlink.create(0, [])
        assert destroyed == [77]
    """)


def test_the_size_of_packed_ptx_may_count_its_nul(packer):
    nvfatbin.add_ptx(packer, PTX, len(PTX) + 1, "80", "nothing", "")
    fatbin = fetch(nvfatbin.size, nvfatbin.get, packer)
    assert b".text.nothing" in link(nvjitlink.InputType.FATBIN, [fatbin], "-arch=sm_80")
