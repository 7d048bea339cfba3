"""A kernel's types, as the compiler tells them and as its symbol does, and a written signature beside them."""

import culean
import pytest
from culean._compiler import units
from culean._mangled import read_symbol
from hypothesis import given, settings
from hypothesis import strategies as st
from launch_support import ADDRESS, Exchange, modelled
from served import IS_WINDOWS

PRELUDE = """
#include <cuda_bf16.h>
#include <cuda_fp8.h>
struct Opaque;
struct alignas(32) Pair { int a, b; };
struct alignas(64) CUtensorMap_st { char bytes[128]; };
enum class Small : unsigned char { one };
enum Plain { minus = -1 };
typedef const float *Input;
#define REAL double
"""
TYPES = {
    "float": "f32", "REAL": "f64", "bool": "bool", "char": "i8", "unsigned short": "u16",
    "long": "i32" if IS_WINDOWS else "i64",
    "size_t": "u64", "long long": "i64", "__half": "f16", "nv_bfloat16": "bf16", "Small": "u8", "Plain": "i32",
    "Pair": "struct", "float4": "struct", "__nv_fp8_e4m3": "struct",
    "const __grid_constant__ CUtensorMap_st": "tensormap", "half2 *": "*f16 aligned 4",
    "Input": "const *f32", "Input __restrict__": "const *f32", "float *const": "*f32", "volatile int *": "*i32",
    "void *": "*void", "const void *": "const *void", "char *": "*void", "unsigned char *": "*u8", "bool *": "*bool",
    "float4 *": "*f32 aligned 16", "const int2 *": "const *i32 aligned 8", "float3 *": "*f32",
    "__nv_bfloat16 *": "*bf16", "__nv_fp8_e5m2 *": "*f8e5m2", "__nv_fp8x4_e4m3 *": "*f8e4m3 aligned 4",
    "__nv_fp8_e8m0 *": "*f8e8m0", "Small *": "*u8", "Opaque *": "*void", "const Pair *": "const *void aligned 32",
    "int **": "*void aligned 8", "const float (*)[3]": "const *f32", "void (*)(int)": "*void",
    "const CUtensorMap_st *": "const *void aligned 64",
}  # fmt: skip


def compiled(source, **keywords):
    return culean.compile(source, arch="sm_90", **keywords)


@pytest.fixture
def model(fake_driver):
    with modelled(fake_driver) as created:
        yield created


@pytest.fixture
def passes(monkeypatch):
    """Gets an item each time that NVRTC runs."""
    runs, run = [], units.Compiler._run
    monkeypatch.setenv("CULEAN_CACHE", "off")
    monkeypatch.setattr(units.Compiler, "_run", lambda *arguments: runs.append(1) or run(*arguments))
    return runs


def test_each_type_has_its_name():
    program = compiled(f'{PRELUDE}extern "C" __global__ void f({", ".join(TYPES)}) {{}}')
    assert dict(zip(TYPES, program.signature("f").split(", "), strict=True)) == TYPES
    assert program.log == ""


def test_complex_and_packed_numbers():
    source = """
        #include <cuda/std/complex>
        #include <cuda_fp4.h>
        __global__ void f(cuda::std::complex<float>, const cuda::std::complex<double> *, __nv_fp4x2_e2m1 *, __int128) {}
    """
    program = compiled(source, options=["--device-int128"])
    assert program.signature("f") == culean.load(program.cubin).signature("f") == "c64, const *c128, *f4e2m1, i128"


@pytest.mark.parametrize(
    ("source", "name", "count"),
    [
        ('extern "C" __global__ void __launch_bounds__((2 + 2) * 32) f(E *) {}', "f", 1),
        ("namespace a::b { inline namespace v1 { struct S {}; } static __global__ void f(E *) {} }", "a::b::f", 1),
        ('namespace a { extern "C" __global__ void f(E *) {} }', "f", 1),
        ('namespace a { extern "C" __global__ void f(E *) {} }', "a::f", 1),
        ('#define MAKE(n, T) \\\n extern "C" __global__ void f_ ## n(T *) {}\nMAKE(e, E)', "f_e", 1),
        ('#define KERNEL extern "C" __global__ void\nKERNEL f(E *) {}', "f", 1),
        ('#define JOIN(a, b) a##b\nextern "C" __global__ void JOIN(f, 2)(E *) {}', "f2", 2),
        (
            "#if 0\n__global__ void g() {\n#endif\n// __global__ void h(\n__global__ void f(E *) {} // the end \\",
            "f",
            1,
        ),
        ("#define T 1\n#define V 2\n#define N 3\n#define value 4\n__global__ void f(E *) {}", "f", 1),
        ("template <class T> __global__ void g(T) {}\n__global__ void f(E *) {}", "f", 1),
    ],
)
def test_a_kernel_is_found_however_it_is_declared(passes, source, name, count):
    program = compiled(f"enum class E : short {{}};\n{source}", options=["-Xptxas=-Werror"])
    assert (program.signature(name), len(passes), program.log) == ("*i16", count, "")


def test_a_macro_that_renames_a_type_is_followed(passes):
    source = """
        #define float double
        #define int long long
        #define float2 short2
        extern "C" __global__ void f(float *, int, float2 *) {}
        template <class T> __global__ void g(T) {}
    """
    program = compiled(source, names=["g<float>"])
    assert (program.signature("f"), program.signature("g<float>")) == ("*f64, i64, *i16 aligned 4", "f32")
    assert b"_Z1gIfEvT_" in program.cubin  # NVRTC applies no macro to a name
    assert len(passes) == 1


@pytest.mark.parametrize("option", ["-G", "-std=c++14", "-std=c++20", "-default-device", "-restrict", "-rdc=true"])
def test_no_option_costs_a_second_pass(passes, option):
    program = compiled('extern "C" __global__ void f(const float *) {}', options=[option])
    assert (program.signature("f"), program.log, len(passes)) == ("const *f32", "", 1)


def test_nor_does_linking(passes):
    other = '__device__ int g() { return 1; } extern "C" __global__ void h(short) {}'
    program = compiled('__device__ int g(); extern "C" __global__ void f(int *p) { *p = g(); }', link=[other])
    assert (program.signature("f"), program.signature("h"), len(passes)) == ("*i32", "i16", 2)


def test_a_kernel_may_have_thousands_of_parameters():
    program = compiled(f'extern "C" __global__ void f(int *{", int" * 4095}) {{}}')
    assert program.signature("f") == "*i32" + ", i32" * 4095


def test_a_kernel_in_a_header_needs_no_second_pass(passes, tmp_path):
    (tmp_path / "a.cuh").write_text('extern "C" __global__ void a(int) {}')
    (tmp_path / "main.cu").write_text('#include "a.cuh"\n#include "b.cuh"')
    program = compiled(tmp_path / "main.cu", headers={"b.cuh": 'extern "C" __global__ void b() {}'})
    assert (program.signature("a"), program.signature("b"), len(passes)) == ("i32", "", 1)


def test_templates_and_overloads():
    source = """
        enum E : char {};
        template <class T, int N> __global__ void t(T *, T) {}
        __global__ void twice(int) {}
        __global__ void twice(float) {}
        __device__ int variable;
    """
    program = compiled(source, names=["t<E, 1 + 2>", "&t<unsigned,4>", "&variable"])
    assert [program.signature(name) for name in ("t<E, 1 + 2>", "t<E,3>", "t<unsigned int, 4>", "_Z5twicef")] == [
        "*void, i8", "*void, i8", "*u32, u32", "f32",
    ]  # fmt: skip
    with pytest.raises(LookupError, match=r"several kernels 'twice'.*_Z5twicei"):
        program.signature("twice")
    with pytest.raises(LookupError, match="no kernel 'variable'"):
        program.signature("variable")


def test_where_the_compiler_cannot_be_asked_a_written_signature_still_serves(model):
    program, model.sizes = compiled('extern "C" __global__ void work(int) {}', options=["-std=c++03"]), [4]
    with pytest.raises(LookupError, match="give kernel\\(\\) its signature"):
        program.kernel("work")
    assert program.kernel("work", "i32").signature == "i32"


def test_an_error_in_the_source_is_reported_as_its_own(passes):
    for source in ("__global__ void f() { missing; }", "__global__ void f() {", "__global__ void f() {} /*"):
        with pytest.raises(culean.CompileError, match=r"kernel\.cu") as caught:
            compiled(source)
        assert "culean" not in caught.value.log


# ---- Written signatures ----

WORK = 'struct S { int *p; }; extern "C" __global__ void work(const float4 *, float2 *, void *, S, size_t, float) {}'
TRUE = ["const *f32 aligned 16", "*f32 aligned 8", "*void", "struct", "u64", "f32"]


def written(model, position, text):
    model.sizes = [8] * 5 + [4]
    signature = ", ".join(text if index == position else item for index, item in enumerate(TRUE))
    return compiled(WORK).kernel("work", signature).signature.split(", ")[position]


@pytest.mark.parametrize(
    ("position", "text", "result"),
    [
        (0, "x: strided *f32[4]", "x: const strided *f32[4] aligned 16"),
        (0, "*void", "const *void aligned 16"),
        (0, "*f32 aligned 128", "const *f32 aligned 128"),
        (1, "const *c64", "const *c64"),
        (1, "u64", "u64"),
        (2, "*bf16", "*bf16"),
        (3, "*i32", "*i32"),
        (4, "*f32", "*f32"),
        (5, "struct", "struct"),
    ],
)
def test_a_written_signature_adds_to_the_true_one(model, position, text, result):
    assert written(model, position, text) == result


@pytest.mark.parametrize(
    ("position", "text"), [(0, "*f16"), (0, "*i32"), (0, "f64"), (1, "*c128"), (4, "i64"), (4, "f64"), (5, "i32")]
)
def test_a_written_signature_must_agree(model, position, text):
    with pytest.raises(TypeError) as caught:
        written(model, position, text)
    assert str(caught.value).startswith(f"kernel('work'): parameter {position + 1} is {TRUE[position]!r}, but ")


def test_an_inferred_kernel_checks_types_and_alignment(model):
    model.sizes = [8]
    kernel = compiled('extern "C" __global__ void work(float4 *) {}').kernel("work")
    kernel(1, 1, Exchange(address=ADDRESS + 16))
    for argument, error in (Exchange("i4"), TypeError), (Exchange(address=ADDRESS + 4), ValueError), (8, ValueError):
        with pytest.raises(error, match=r"array of f32|multiple of 16"):
            kernel(1, 1, argument)
    assert len(model.launches) == 1


# ---- Symbols ----

LEAVES = "float, double, int, unsigned char, long long, bool, char, float4, short2, dim3, a::S, a::b::S, a::Box<int>, T"
_inner = st.recursive(
    st.sampled_from(LEAVES.split(", ")),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["P<{}>", "P<const {}>", "a::Box<{}>", "a::Two<{}, {}>", "P<{}[2]>", "P<void({}, {})>"]),
        inner.filter(lambda text: "const" not in text[:6]),
        inner,
    ),
    max_leaves=4,
)


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(_inner, max_size=6), min_size=25, max_size=25))
def test_a_symbol_says_what_the_compiler_does(kernels):
    source = """
        template <class T> using P = T *;
        namespace a { struct S {}; namespace b { struct S {}; } template <class> struct Box {};
        template <class, class> struct Two {}; }
    """
    for number, types in enumerate(kernels):
        head = f"__global__ void k{number}({', '.join([*types, 'R...'])})"
        source += f"namespace a {{ template <class T, int, class... R> {head} {{}} }}\n"
    names = [f"a::k{number}<float*, -{number + 1}, int, a::S*>" for number in range(len(kernels))]
    program = compiled(source, names=names)
    prebuilt = culean.load(program.cubin)
    assert [prebuilt.signature(name) for name in names] == [program.signature(name) for name in names]


PIECES = "_Z N E I J L P K V R A 3 _ S S_ S0_ St T_ T0_ Dp F v i f b n 1a 6float4 6__half Li1E X 0 99999".split()


@settings(max_examples=3000, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=10))
def test_any_symbol_gives_a_name_and_a_valid_signature_or_none(text):
    name, signature = read_symbol(f"_Z{text}")
    assert isinstance(name, str)
    assert signature is None or len(culean._launch.parse_signature(signature)) == signature.count(",") + bool(signature)


def test_a_symbol_that_is_very_deep_or_grows_without_end_has_no_types():
    doubling = "".join(f"1bIS{n}_S{n}_E" for n in "02468ACEGIKMOQSUWY")
    assert read_symbol("_Z1f" + "P" * 5000 + "i") == read_symbol(f"_Z1f1aIiE{doubling}{doubling[:1]}") == ("f", None)


def test_a_symbol_has_the_platforms_long_and_wchar_t():
    program = compiled("__global__ void f(long *, unsigned long *, wchar_t *, long2 *) {}")
    told = compiled('extern "C" __global__ void f(long *, unsigned long *, wchar_t *, long2 *) {}').signature("f")
    assert culean.load(program.cubin).signature("f") == told
