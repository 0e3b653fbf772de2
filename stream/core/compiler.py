"""numba's compiler without the steps that kernels have no use for. That saves a third of its time."""

import gc
import operator
from collections.abc import Callable
from typing import Any, NoReturn

from llvmlite.binding import parse_assembly
from numba.core import ir, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.cpython.builtins import do_minmax
from numba.extending import intrinsic

_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # Compiling makes millions, and collecting would take a tenth of its time.


class KernelCompiler(CompilerBase):  # type: ignore[misc]
    """Takes no closure, `with` block or `raise`, and does not fuse expressions of whole arrays."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        usual = gc.get_threshold()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*usual)

    def define_pipelines(self) -> list[PassManager]:
        state = self.state
        kind = _HelperCode if state.flags.no_cpython_wrapper else _KernelCode
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        manager = PassManager("kernel")
        manager._ENFORCING = False  # That would analyse the function anew after each step.
        for step in _STEPS:
            manager.add_pass(step)
        manager.finalize()
        return [manager]


class _Code(JITCodeLibrary):  # type: ignore[misc]
    """numba optimises each function three times. A kernel is optimised once, together with its helpers."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _KernelCode(_Code):
    def _optimize_final_module(self) -> None:
        for function in self.get_defined_functions():
            if function.linkage.name == "linkonce_odr":  # Nothing else calls this copy of a helper.
                function.linkage = "internal"
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)

    def _get_module_for_linking(self) -> NoReturn:
        raise TypeError(f"{self.name} is a kernel, so only Python can call it")

    def serialize_using_object_code(self) -> object:
        """Beside the machine code go only the names of its functions. Their source would take 1 MB a kernel to load."""
        names = (f'define void @"{function.name}"() {{ unreachable }}' for function in self.get_defined_functions())
        return self.name, "object", (self._get_compiled_object(), parse_assembly("\n".join(names)).as_bitcode())


class _HelperCode(_Code):
    """Becomes machine code only as part of a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        for function in self.get_defined_functions():
            function.linkage = "linkonce_odr"  # A kernel may reach it in several ways.
        self._shared_module, self._finalized = self._final_module, True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "oddflow_lowering"

    def run_pass(self, state: Any) -> bool:
        state.flags.no_compile = is_helper = isinstance(state.library, _HelperCode)
        super().run_pass(state)
        if is_helper:  # Its callers look it up by its entry point, which may be any built-in method of its own.
            state.cr = state.cr._replace(cfunc=[].copy)
            state.targetctx.insert_user_function(state.cr.cfunc, state.cr.fndesc, [state.library])
        return True


def _extreme(beats: Callable[[Any, Any], bool]) -> Any:
    def emit(target: Any, builder: Any, signature: Any, values: Any) -> Any:
        return do_minmax(target, builder, signature.args, values, beats)

    return intrinsic(lambda context, one, other: (context.unify_types(one, other)(one, other), emit))


_LESSER, _GREATER = _extreme(operator.lt), _extreme(operator.gt)


@register_pass(mutates_CFG=False, analysis_only=False)
class _DirectExtremes(FunctionPass):  # type: ignore[misc]
    """numba would compile `min` and `max` as functions of their own, for each pair of types."""

    _name = "oddflow_direct_extremes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for call in block.find_exprs("call"):
                callee = state.func_ir.get_definition(call.func)
                if isinstance(callee, ir.Global) and callee.value in (min, max) and len(call.args) == 2:
                    callee.value = _LESSER if callee.value is min else _GREATER
        return True


_STEPS = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    _DirectExtremes,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    _Lowering,
    typed_passes.NoPythonBackend,
)
