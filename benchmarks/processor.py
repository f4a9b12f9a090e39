"""Which processor the benchmarks run on, and holding one that has AVX-512 to AVX2."""

import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy._core._multiarray_umath import __cpu_dispatch__ as NUMPY_TARGETS

_NUMPY_AVX512 = [name for name in NUMPY_TARGETS if re.match("AVX512|X86_V4", name)]
# Each library reads its setting when it is loaded.
_HOLD = {
    "NUMBA_CPU_FEATURES": "-avx512f",  # and with it all that builds on it
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "NPY_DISABLE_CPU_FEATURES": " ".join(_NUMPY_AVX512),
    "OPENBLAS_CORETYPE": "Haswell",
    "ARROW_USER_SIMD_LEVEL": "AVX2",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL",
}
# Only AVX-512 has wide registers, mask registers, and more than 16 of the narrower ones.
_AVX512_REGISTER = re.compile(r"%(zmm\d+|k[0-7]|[xy]mm(1[6-9]|[23]\d))\b")


def name() -> str:
    """With the family, since a virtual machine may give only the brand."""
    family = f" (family {_about('cpu family')})" if _about("cpu family") else ""
    return (_about("model name") or platform.machine()) + family


def instruction_set() -> str:
    """The widest vector instructions that this process may use."""
    flags = _about("flags").split()
    if "avx512f" in flags and not is_held():
        return "AVX-512"
    return "AVX2" if "avx2" in flags else platform.machine()


def is_held() -> bool:
    return _HOLD.items() <= os.environ.items()


def hold_to_avx2() -> None:
    """Start this script again, with every library told to leave AVX-512 alone."""
    if instruction_set() == "AVX-512":
        os.execve(sys.executable, sys.orig_argv, os.environ | _HOLD)
    if instruction_set() != "AVX2":
        sys.exit("This processor has no AVX2.")


def numpy_uses_avx512() -> bool:
    loops = (loop for each in np.lib.introspect.opt_func_info().values() for loop in each.values())
    return any(re.search("AVX512|X86_V4", loop["current"]) for loop in loops)


def numba_uses_avx512(function: Any) -> bool:
    """Of a function that has been called. It is compiled again, since a cache keeps no assembly."""
    fresh = numba.jit(function.signatures[:1], **function.targetoptions)(function.py_func)
    return _in_assembly(fresh.inspect_asm(fresh.signatures[0]))


def jax_uses_avx512(lowered: Any) -> bool:
    """It needs `objdump`, from binutils."""
    with tempfile.TemporaryDirectory() as folder:
        lowered.compile({"xla_dump_to": folder})
        line = ["objdump", "--disassemble", *Path(folder).glob("*.o")]
        return _in_assembly(subprocess.check_output(line, text=True))


def _in_assembly(assembly: str) -> bool:
    assert re.search("%[xyz]mm", assembly), "this is not the assembly of numerical code"
    return bool(_AVX512_REGISTER.search(assembly))


def _about(key: str) -> str:
    found = re.search(rf"^{key}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1].strip() if found else ""
