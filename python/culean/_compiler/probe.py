"""Has the compiler tell a kernel's parameter types, as the numbers in a name that NVRTC is asked to lower.

Names must be asked for before compiling. So the source is searched for likely ones, and a wrong guess does no harm.
"""

import functools
import os
import re
from collections.abc import Iterable, Iterator

from .._types import CLASSES, Shape, by_value, pointer_to, text_of

FILE = "culean's type probe"

_NUMBERS = {"bool": "bool", "char": "char", "signed char": "i8", "unsigned char": "u8", "float": "f32", "double": "f64"}
_SHAPES = [Shape(), *map(Shape, _NUMBERS.values()), *CLASSES.values(), Shape("c64"), Shape("c128")]
_INTEGER, _NO_KERNEL = len(_SHAPES), 0  # after the shapes come the integers, by size and sign

# A parameter is one number: whether it is a pointer, whether to const, its shape, and its alignment in memory.
# `_` before a capital stands for a prefix that keeps these names clear of the source's macros.
_TEMPLATES = """
template <int _N> struct _Is { enum { _V = _N }; };
template <class _T, class... _L> struct _Find : _Is<0> {};
template <class _T, class _H, class... _L>
struct _Find<_T, _H, _L...> : _Is<_Find<_T, _L...>::_V ? _Find<_T, _L...>::_V + 1 : 0> {};
template <class _T, class... _L> struct _Find<_T, _T, _L...> : _Is<1> {};
template <class _T> __device__ _Is<alignof(_T) * (sizeof(_T) > 0)> _Align(_T *);
template <class _T> __device__ _Is<1> _Align(...);
template <class _T> __device__ auto _Pair(_T *_X)
    -> _Is<(sizeof(_T) == 2 * sizeof(_X->imag())) * _Find<decltype(_X->real()), float, double>::_V>;
template <class _T> __device__ _Is<0> _Pair(...);
template <class _T> __device__ _Is<2 * sizeof(_T) + (_T(0) > _T(-1))> _Whole(decltype(_T(3) % 2) *);
template <class _T> __device__ _Is<0> _Whole(...);
template <int _N, int _FIRST, int _ELSE> struct _From : _Is<_N ? _FIRST + _N : _ELSE> {};
template <class _T, bool = __is_class(_T) || __is_union(_T), bool = __is_enum(_T)>
struct _Shape : _From<_Find<_T, NUMBERS>::_V, 0, _From<decltype(_Whole<_T>(nullptr))::_V, INTEGER, 0>::_V> {};
template <class _T> struct _Shape<_T, false, true> : _Shape<__underlying_type(_T)> {};
template <class _T> struct _Shape<_T, true, false>
    : _From<_Find<_T, CLASSES>::_V, FIRST_CLASS, _From<decltype(_Pair<_T>(nullptr))::_V, COMPLEX, 0>::_V> {};
template <class _T> struct _Plain : _Is<1 + 4 * _Shape<_T>::_V + 1024 * decltype(_Align<_T>(nullptr))::_V> {};
template <class _T> struct _Plain<const _T> : _Is<_Plain<_T>::_V + 2> {};
template <class _T> struct _Plain<volatile _T> : _Plain<_T> {};
template <class _T> struct _Plain<const volatile _T> : _Plain<const _T> {};
template <class _T> struct _Items : _Plain<_T> {};
template <class _T, decltype(sizeof 0) _N> struct _Items<_T[_N]> : _Items<_T> {};
template <class _T> struct _Parameter : _Is<4 * _Shape<_T>::_V> {};
template <class _T> struct _Parameter<_T *> : _Items<_T> {};
template <class _T> struct _Parameter<_T &> : _Items<_T> {};
template <int... _N> struct _List {};
template <class _T> __device__ char _Answer;
struct _Asker { template <class... _P> static __device__ _List<1, _Parameter<_P>::_V...> _Of(void (*)(_P...)); };
template <class... _P> __device__ auto _Of(void (*_F)(_P...)) -> decltype(_Asker::_Of(_F));
__device__ _List<0> _Of(...);
"""
_QUESTION = """
template <class _T> __device__ auto _Ask{number}(_T _X) -> decltype(_X._Of(&::{name}));
__device__ _List<0> _Ask{number}(...);"""


def _hidden(text: str) -> str:
    return re.sub(r"(?<!\w)_(?=[A-Z])", "__culean_", text)


def _with_stand_in(name: str) -> str:
    """A qualified lookup sees a namespace that is only `using` where it finds nothing else."""
    *path, last = name.split("::")
    inside = f"namespace __culean_else {{ __device__ int ({last})(); }} using namespace __culean_else;"
    return "".join(f"namespace {part} {{ " for part in path) + inside + " }" * len(path) + "\n"


@functools.cache
def _prelude() -> str:
    """What comes before the questions. It ends each macro that would change them, such as `#define float double`."""
    values = {"NUMBERS": ", ".join(_NUMBERS), "CLASSES": ", ".join(f"struct {name}" for name in CLASSES)}
    values |= {"FIRST_CLASS": str(len(_NUMBERS)), "COMPLEX": str(_INTEGER - 3), "INTEGER": str(_INTEGER)}
    templates = re.sub("|".join(values), lambda found: values[found[0]], _hidden(_TEMPLATES))
    words = sorted(set(re.findall(r"\b(?!__culean|__\w+__\b|__is|__un)[A-Za-z_]\w*", templates)))
    ending = "".join(f"#ifdef {word}\n#undef {word}\n#endif\n" for word in words)
    return f'\n\n#line 1 "{FILE}"\n{ending}namespace __culean {{{templates}}}\n'


_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)\n]*\))?(.*)", re.MULTILINE)
_MOST_EXPANDED = 1 << 22
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
    r"|(?<!\w)(?P<inline>inline\s+)?namespace\s+(?P<space>\w+(?:::\w+)*)\s*\{|(?P<brace>[{}])|__global__(?=(?P<head>[^;{]*))",
    re.DOTALL,
)
_CALLED = re.compile(
    r"(?<![\w#])(?!__|(?:void|sizeof|alignas|alignof|decltype|noexcept|requires)\b)([A-Za-z_]\w*)\s*\("
)


def _expanded(source: str) -> str:
    """With the macros that declare kernels put in, roughly. What this misses costs a second compilation."""
    source, wanted = re.sub(r"\\\r?\n", " ", source), {"__global__"}
    macros = []
    for name, parameters, body in _MACRO.findall(source):
        if wanted & set(re.findall(r"\w+", body)):
            wanted.add(name)
            macros.append((name, parameters, body))
    source = _MACRO.sub("", source)
    for name, parameters, body in reversed(macros):

        def use(found: re.Match[str], parameters: str = parameters, body: str = body) -> str:
            values = dict(zip(re.findall(r"\w+", parameters), found[0].partition("(")[2][:-1].split(","), strict=False))
            return re.sub(r"\s*##\s*", "", re.sub(r"\w+", lambda word: values.get(word[0], word[0]).strip(), body))

        if len(source) < _MOST_EXPANDED:
            source = re.sub(rf"\b{name}\b" + r"\s*\([^()]*\)" * bool(parameters), use, source)
    return source


def guesses(source: str) -> Iterator[str]:
    """What seem to be the names of kernels, with their namespaces."""
    spaces: list[str] = []
    for token in _TOKEN.finditer(_expanded(source)):
        if token["space"] or token["brace"] == "{":
            spaces.append("" if token["inline"] else token["space"] or "")
        elif token["brace"]:
            del spaces[-1:]
        elif token["head"]:
            head = re.sub(r"__\w+\s*\((?:[^()]|\([^()]*\))*\)", "", token["head"])  # such as __launch_bounds__(...)
            if found := _CALLED.search(head):
                yield "::".join(filter(None, [*spaces, found[1]]))


def headers_beside(source: str, file: str) -> Iterator[str]:
    """The text of the headers in the source's own folder that it names, for more guesses."""
    for name in re.findall(r'#\s*include\s*"([^"\n]+)"', source):
        if os.path.isfile(path := os.path.join(os.path.dirname(file), name)) and os.access(path, os.R_OK):
            with open(path, encoding="utf-8", errors="replace") as header:
                yield header.read()


def questions(guessed: Iterable[str], given: Iterable[str]) -> tuple[str, dict[str, str]]:
    """The text to append to the source, and for each name the expression to have lowered.

    A given name is an expression that must be right. A guessed one may be of a template, or of nothing.
    """
    text, types = [_prelude()], {name: f"__culean::__culean_Of({name})" for name in given}
    # A stand-in would make a given name ambiguous.
    words = {word for name in types for word in re.findall(r"(?<![\w:])\w+", name)}
    for number, name in enumerate(dict.fromkeys(name for name in guessed if name not in words)):
        question = _hidden(_QUESTION).format(number=number, name=name)
        text += [_with_stand_in(name), f"namespace __culean {{{question} }}\n"]
        types.setdefault(name, f"__culean::__culean_Ask{number}(__culean::__culean_Asker())")
    return "".join(text), {name: f"&__culean::__culean_Answer<decltype({call})>" for name, call in types.items()}


def _shape_of(number: int, alignment: int) -> Shape:
    size, is_signed = divmod(number - _INTEGER, 2)
    shape = Shape(f"{'i' if is_signed else 'u'}{8 * size}") if number > _INTEGER else _SHAPES[number]
    return shape._replace(alignment=alignment)


def signature_in(lowered: bytes) -> str | None:
    """None if the name was not that of one function."""
    is_kernel, *numbers = map(int, re.findall(rb"Li(\d+)E", lowered))
    shapes = [_shape_of(number >> 2 & 255, number >> 10) for number in numbers]
    pairs = zip(shapes, numbers, strict=True)
    text = text_of(pointer_to(shape, bool(n & 2)) if n & 1 else by_value(shape) for shape, n in pairs)
    return text if is_kernel != _NO_KERNEL else None
