"""What an AMD code object is spared, and what it must keep."""

from building import ONE_GEMM, assembly_of, build
from elftools.elf.elffile import ELFFile


def test_the_symbols_are_those_that_the_loader_reads(tmp_path):
    build(tmp_path)
    (path,) = tmp_path.glob("packs/device_gfx942/gemm*.hsaco")
    with path.open("rb") as file:
        names = {s.name for s in ELFFile(file).get_section_by_name(".symtab").iter_symbols()}
    kernel = path.stem.replace("-", "_")
    assert {name for name in names if name.startswith(kernel)} == {kernel, f"{kernel}.kd"}


def test_exp2_is_the_bare_instruction(tmp_path):
    assembly = assembly_of(tmp_path, ONE_GEMM, "gfx942")
    assert "v_exp_f32" in assembly
    assert "0xc2fc0000" not in assembly  # -126, below which OpenCL's exp2 rescales
