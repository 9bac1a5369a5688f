"""What a kernel may know about the CPU that it is compiled for."""

from typing import NamedTuple


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    converts_float16: bool  # in hardware; LLVM would otherwise call a library for each lane
    masks_memory: bool  # loads and stores of any element size can leave lanes out

    @property
    def has_fma(self) -> bool:
        """Every supported CPU that converts float16 also has fused multiply-adds, and no other does."""
        return self.converts_float16

    @property
    def has_byte_dots(self) -> bool:
        """Whether one instruction adds four products of bytes to each lane of a register."""
        wanted = {64: "+avx512vnni", 32: "+avxvnni", 16: "+dotprod"}[self.vector_bytes]
        return wanted in self.features.split(",") or self.cpu.startswith("apple")

    @property
    def has_permutes(self) -> bool:
        """Whether it has `permuted`, which looks lanes up in a register of sixteen float32."""
        return self.vector_bytes == 64

    @property
    def is_mapped_apart(self) -> bool:
        """Whether an object's code and its constants may be loaded at any distance."""
        return "windows" in self.triple
