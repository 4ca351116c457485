"""numba's compiler pipeline, adjusted for code made of short loops and small arrays.

numba optimises every function together with all its callees and makes machine code of it, so one
that is called ten levels down is compiled ten times. Here a function that compiled code calls is
only translated, and all the work is done once, for the function at the top.
"""

from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core import codegen, compiler, compiler_machinery, lowering, typed_passes


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """As numba does, but building no passes for the functions that are only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _Whole(_Library):
    """The machine code of one function, with a private copy of all that it calls."""

    def finalize(self) -> None:
        self._exported = {function.name for function in self.get_defined_functions()}
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self.get_defined_functions():
            # Not "internal", which keeps its name. LLVM's loader would hand such a copy, whose
            # arguments the optimiser has changed, to other code that calls the same function.
            if function.name not in self._exported:
                function.linkage = "private"
        # numba optimises a module twice, to prune reference counts in between. We have none.
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Part(_Library):
    """A function's LLVM code, for its callers to copy. It never runs as it is."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def finalize(self) -> None:
        self._finalized = True
        self._alone, self._shared_module = super()._get_module_for_linking(), None

    def _get_module_for_linking(self) -> Any:
        if self._shared_module is None:
            self._shared_module = self._alone.clone()
            # The linker takes only what is already called, so callers go before their callees.
            for library in reversed([*_callees(self, {})][:-1]):
                is_part = isinstance(library, _Part)
                module = library._alone if is_part else library._get_module_for_linking()
                self._shared_module.link_in(module, preserve=True)
        return self._shared_module


def _callees(library: Any, found: dict[Any, None]) -> dict[Any, None]:
    """`found`, with `library` added after all that it calls."""
    if library not in found:
        for callee in library._linking_libraries if isinstance(library, _Part) else ():
            _callees(callee, found)
        found[library] = None
    return found


class _Lower(lowering.Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        # Our loops run over a few seats or suits. Unrolling one, vectorising it or turning it into
        # a library call costs more than the loop. `simd` vectorises where that pays.
        attributes = {"optsize", "noimplicitfloat", '"no-builtins"'}
        # Rare paths stay out of the hot loops, which then keep their values in registers.
        set.update(
            self.function.attributes, attributes, [] if self.flags.forceinline else ["noinline"]
        )

    def lower_getitem(self, result: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        return super().lower_getitem(result, expression, array, index, self._forwards(index, call))

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> Any:
        return super().lower_setitem(array, index, value, self._forwards(index, call))

    def _forwards(self, index: Any, call: Any) -> Any:
        """Make a computed index unsigned, which drops the test for one that counts from the end."""
        array, _, *rest = call.args
        if isinstance(array, types.Array) and type(self.typeof(index.name)) is types.Integer:
            return call.replace(args=(array, types.uintp, *rest))
        return call


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "gofish_lowering"
    lowering_class = _Lower


class Whole(compiler.CompilerBase):  # type: ignore[misc]
    """The pipeline for a function that runs."""

    library: Any = _Whole

    def define_pipelines(self) -> list[Any]:
        self.state.library = self.library(self.state.targetctx.codegen(), "gofish")
        self.state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, label)
            for step, label in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class Part(Whole):
    """The pipeline for a function that its callers copy."""

    library = _Part
