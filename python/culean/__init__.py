"""culean: the cuda.bindings package, written in C."""

# Every import of cuda.bindings runs this file, so it loads nothing until it is asked for.

__version__ = "0.2.0"
__all__ = ["Batch", "CompileError", "CudaError", "Kernel", "Program", "Slot", "compile", "get_include", "load"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._compile import compile
    from ._errors import CompileError, CudaError
    from ._launch import Batch, Kernel, Slot
    from ._load import load
    from ._program import Program
    from ._switch import get_include
else:
    _HOMES = {
        "Batch": "_launch",
        "CompileError": "_errors",
        "CudaError": "_errors",
        "Kernel": "_launch",
        "Program": "_program",
        "Slot": "_launch",
        "compile": "_compile",
        "get_include": "_switch",
        "load": "_load",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'culean' has no attribute {name!r}")
        value = globals()[name] = getattr(__import__(f"culean.{_HOMES[name]}", fromlist=[name]), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
