"""numba's compiler pipeline, adjusted for code made of short loops and small arrays.

Together the adjustments make the engine about twice as quick to compile, and much quicker to run.
"""

import functools
from typing import Any

from numba import types
from numba.core import compiler, compiler_machinery, lowering, typed_passes


def _optimise_once(library: Any) -> None:
    passes, builder = library.codegen._module_pass_manager()
    passes.run(library._final_module, builder)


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
        # numba optimises a module twice, to prune reference counts in between. We have none.
        self.library._optimize_final_module = functools.partial(_optimise_once, self.library)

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


class ShortLoops(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, label)
            for step, label in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
