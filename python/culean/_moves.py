"""The kernel behind Batch.fill and Batch.copy. It is PTX, so that it needs no compiler but the driver's."""

from ._launch import program_kernel
from ._load import load


def _loop(width: int, kind: str, value: str, picking: str) -> str:
    """Moves whole pieces of this width from %done on, if both addresses allow it."""
    return f"""
    and.b64 %rest, %both, {width - 1};
    setp.ne.u64 %skip, %rest, 0;
    @%skip bra after{width};
    mad.lo.u64 %at, %thread, {width}, %done;
    and.b64 %done, %bytes, {-width};
next{width}:
    setp.ge.u64 %skip, %at, %done;
    @%skip bra after{width};
    {picking}
    add.u64 %place, %from, %at;
    @%copies ld.{kind} {value}, [%place];
    add.u64 %place, %to, %at;
    st.{kind} [%place], {value};
    mad.lo.u64 %at, %threads, {width}, %at;
    bra next{width};
after{width}:"""


# The pattern's bytes from the one that belongs at %at.
_PICKING = """and.b64 %rest, %at, 8;
    setp.eq.u64 %skip, %rest, 0;
    selp.b64 %rest, %low, %high, %skip;
    cvt.u32.u64 %word, %at;
    and.b32 %word, %word, 7;
    shl.b32 %word, %word, 3;
    shr.u64 %rest, %rest, %word;
    cvt.u32.u64 %word, %rest;"""

PTX = f""".version 7.0
.target sm_50
.address_size 64
.visible .entry culean_move(.param .u64 to, .param .u64 from, .param .u64 bytes, .param .u64 low, .param .u64 high) {{
    .reg .pred %copies, %skip;
    .reg .b32 %word, %size;
    .reg .b64 %to, %from, %bytes, %low, %high, %both, %thread, %threads, %at, %done, %rest, %place;
    ld.param.u64 %to, [to];
    ld.param.u64 %from, [from];
    ld.param.u64 %bytes, [bytes];
    ld.param.u64 %low, [low];
    ld.param.u64 %high, [high];
    setp.ne.u64 %copies, %from, 0;
    or.b64 %both, %to, %from;
    mov.u32 %size, %ntid.x;
    mov.u32 %word, %tid.x;
    cvt.u64.u32 %thread, %word;
    mov.u32 %word, %ctaid.x;
    mad.wide.u32 %thread, %word, %size, %thread;
    mov.u32 %word, %nctaid.x;
    mul.wide.u32 %threads, %word, %size;
    mov.u64 %done, 0;
    {_loop(16, "v2.u64", "{%low, %high}", "")}
    {_loop(4, "u32", "%word", _PICKING)}
    {_loop(1, "u8", "%word", _PICKING)}
    ret;
}}
"""

# Given its parameters' sizes, it needs no context until it is launched.
kernel = program_kernel(
    load(PTX), "culean_move", "destination: *void[0], source: const *void[0], u64, u64, u64", (8,) * 5
)
