"""Real PE files from MinGW's assembler and linker, with real nvcc's GPU code inside."""

import itertools

import pytest
from support.compilers import gencode, run


@pytest.fixture
def pe(make, tmp_path):
    numbers = itertools.count()

    def link(name, *, imports=(), names=(), gpu=""):
        """The bytes of a program or DLL that calls into `imports`, and has `names` as strings."""
        folder = tmp_path / f"pe{next(numbers)}"
        folder.mkdir()
        lines, libraries = [".text", ".globl start", "start:"], []
        for number, library in enumerate(imports):
            exports, stub = folder / f"{number}.def", folder / f"{number}.a"
            exports.write_text(f'LIBRARY "{library}"\nEXPORTS\nf{number}\n')
            run("x86_64-w64-mingw32-dlltool", "-d", exports, "-l", stub, cwd=folder)
            lines.append(f"call f{number}")
            libraries.append(stub)
        lines += ["ret", ".section .rdata", *(f'.asciz "{text}"' for text in names)]
        if gpu:
            fatbin = make.cuda("-fatbin", *map(gencode, gpu.split()))
            lines += ['.section .nv_fatb, "dr"', f'.incbin "{fatbin}"']
        (folder / "a.s").write_text("\n".join(lines) + "\n")
        run("x86_64-w64-mingw32-as", "a.s", "-o", "a.o", cwd=folder)
        kind = ["--shared"] if name.lower().endswith(".dll") else []
        run(
            "x86_64-w64-mingw32-ld", *kind, "-e", "start", "a.o", *libraries, "-o", name, cwd=folder
        )
        return (folder / name).read_bytes()

    return link
