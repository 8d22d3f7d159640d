//! Kernels that are little but control flow, in the notation of `grammar`. Their result is the order in which groups of
//! lanes ran. Each block is one warp, and takes other paths.

use super::grammar::{Form, form};
use super::syntax::Scope;

/// `MARK` notes how many groups have come to any mark. `CHOICE` is three bits that differ by lane, trip and place.
pub const PRELUDE: &str = "\
#define MARK v0 = v0 * 33 + (marks = marks + 1)
#define CHOICE(place) (((v1 + i * 0x632be5ab) ^ (v1 >> 7) * (2 * place + 1)) * 0x9e3779b1 >> 29)
static __shared__ volatile unsigned marks;
template <unsigned i> __device__ __noinline__ unsigned visit(unsigned v0, unsigned v1) {
  MARK;
  for (unsigned n = CHOICE(i) & i; n; --n) MARK;
  return v0;
}
static __constant__ unsigned (*visits[4])(unsigned, unsigned) = {visit<0>, visit<1>, visit<2>, visit<3>};
";

pub const BLOCKS: u32 = 32;

pub const KERNEL: &str = "\
const unsigned id = blockIdx.x * 32 + threadIdx.x, v1 = in[id] * 0x85ebca6b + id * 0xc2b2ae35, i = 0;
marks = 0;
__syncwarp();
unsigned v0 = 0;
$U
$E
MARK;
out[id] = v0;";

/// Three paths, on each of which the lanes come once to the same collective.
macro_rules! meeting {
    ($collective:literal) => {
        concat!(
            "if (CHOICE(#9999) < #3) {\n$S\n",
            $collective,
            " MARK;\n} else if (CHOICE(#9999) <= #4) {\n",
            $collective,
            " MARK;\n$S\n} else {\n$S\n",
            $collective,
            " MARK;\n$S\n}"
        )
    };
}

pub static STATEMENTS: &[Form] = &[
    form(16, "MARK;"),
    form(1, "v0 = mix(v1, v0);"),
    form(2, "v0 = visits[CHOICE(#9999) & 3](v0, v1);").since(70),
    form(1, "v0 += __ballot_sync(__activemask(), v1 & 1);"),
    form(4, "if (CHOICE(#9999) < #5) {\n$S\n}"),
    form(16, "if (CHOICE(#9999) <= #4) {\n$S\n} else {\n$S\n}"),
    form(14, "_Pragma(\"unroll 1\") for (unsigned n = CHOICE(#9999) & 3, i = 0; i < n; ++i) {\n$L\n}"),
    form(2, "switch (CHOICE(#9999) & 3) {\ncase 0: {\n$S\n} break;\ncase 1: MARK;\ncase 2: {\n$S\n}\n}"),
    form(4, meeting!("__syncwarp();")).needs(Scope::WHOLE_WARP).since(70),
    form(2, meeting!("v0 += __shfl_xor_sync(~0u, v1, 1);")).needs(Scope::WHOLE_WARP).since(70),
    form(2, meeting!("__barrier_sync(0);")).needs(Scope::WHOLE_WARP).since(70),
    form(20, "if (CHOICE(#9999) <= #3) { %(||MARK; )%(break|break|continue); }").needs(Scope::LOOP),
    form(4, "if (CHOICE(#9999) < #3) { out[id] = v0; return; }").needs(Scope::EXIT),
];
