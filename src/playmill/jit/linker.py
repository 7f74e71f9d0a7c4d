"""Optimising a compiled function once, as a whole.

Numba optimises and emits every function together with all that it calls, so the work grows with the depth of calls.
Here a function is only translated, and the outermost one links the rest.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler


class _Part(codegen.JITCodeLibrary):  # type: ignore[misc]
    """One function in LLVM instructions. It never becomes machine code by itself."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)
    depth = 1  # of calls

    def finalize(self) -> None:
        """That waits for the whole."""

    def _optimize_functions(self, module: Any) -> None:
        """And so does this."""

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def link_callees(self, module: Any) -> Any:
        libraries = dict.fromkeys(self._linking_libraries)
        waiting = list(libraries)
        for library in waiting:  # it grows meanwhile
            if isinstance(library, _Part):
                waiting += (each for each in dict.fromkeys(library._linking_libraries) if each not in libraries)
                libraries |= dict.fromkeys(library._linking_libraries)
        # The linker drops a definition that nothing has asked for yet, so callers go first.
        for library in sorted(libraries, key=lambda each: -getattr(each, "depth", 0)):
            module.link_in(codegen.JITCodeLibrary._get_module_for_linking(library), preserve=True)
        return module

    def add_linking_library(self, library: Any) -> None:
        super().add_linking_library(library)
        self.depth = max(self.depth, getattr(library, "depth", 0) + 1)

    def _get_module_for_linking(self) -> Any:
        """For a caller that Numba compiles in its own way."""
        return self.link_callees(super()._get_module_for_linking().clone())


class Deferring(compiler.Compiler):  # type: ignore[misc]
    """A `pipeline_class` that leaves optimising to `optimised`."""

    def __init__(self, typing: Any, target: Any, library: Any, *more: Any) -> None:
        super().__init__(typing, target, _Part(target.codegen(), "part"), *more)


def optimised(outermost: Any, symbol: str) -> Any:
    """The LLVM module of a function that was compiled by `Deferring`, from its library."""
    for function in outermost.link_callees(outermost._final_module).functions:
        if not function.is_declaration and function.name != symbol:
            function.linkage = "internal"  # so that LLVM may change how it is called
    outermost._optimize_final_module()
    outermost._verify_declare_only_symbols()
    return outermost._final_module
