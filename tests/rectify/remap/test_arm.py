"""The CPU kernel, compiled for the oldest Jetson's cores on whatever machine this is."""

import re

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest

from rectify.remap.test_kernel import layer
from wa_rectify import Yuv
from wa_rectify.remap import kernel, yuv_kernel
from wa_rectify.remap.arguments import KernelArguments
from wa_rectify.remap.sampling import SCRATCH_BYTES
from wa_rectify.remap.table import RemapTable


@pytest.fixture(scope="module", params=[kernel, yuv_kernel], ids=["bgr", "yuv"])
def portable_code(request):
    """The kernel's LLVM code. It is compiled again, because Numba's cache does not keep that."""
    table = RemapTable.build((16, 16), [layer((16, 16), (16, 16))])
    arguments, draw = (
        KernelArguments.build(table, [None], [(1, 1, 1)], Yuv.for_encoder(16, 16)),
        numba.njit(_nrt=False)(request.param.draw.py_func),
    )
    draw(*arguments.arrays, np.zeros(1, np.int64), np.empty(SCRATCH_BYTES, np.uint8))
    return draw.inspect_llvm(draw.signatures[0])


def test_the_cpu_kernel_becomes_neon(portable_code):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine("cortex-a57", opt=3)
    module = llvm.parse_assembly(portable_code)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    assembly = machine.emit_assembly(module)
    vector = re.findall(r"^\s+(\w+)\s+v\d+\.(?:8h|4s|16b)", assembly, re.MULTILINE)
    assert {"fmla", "mla", "umull", "fcvtzs"} <= set(vector)
    assert len(vector) > 10 * len(re.findall(r"^\s+(?:fmul|fmadd|fadd)\s+[sd]\d", assembly, re.MULTILINE))
