"""Numba's pipeline, less the passes that find nothing to do in a kernel.

A kernel has no closures, ``with`` blocks, ``raise`` statements or array expressions, and each
variable has one type. The passes for those take a fifth of the time, and more for a long kernel.
"""

from typing import Any

from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import AnalysisPass, FunctionPass, register_pass
from numba.core.typed_passes import IRLegalization
from numba.core.untyped_passes import FixupArgs

# By name, so that a pass which another release of Numba adds or renames is run.
_IDLE = {
    *("WithLifting", "InlineClosureLikes", "MakeFunctionToJitFunction", "RewriteDynamicRaises"),
    *("RewriteSemanticConstants", "DeadBranchPrune", "GenericRewrites", "NopythonRewrites"),
    *("FindLiterallyCalls", "LiteralUnroll", "LiteralPropagationSubPipelinePass"),
    *("InlineInlinables", "InlineOverloads", "IRProcessing", "ReconstructSSA", "PreLowerStripPhis"),
}


def _gives_up(block: Any) -> bool:
    """Whether it is just ``return None``."""
    if len(block.body) != 3 or not isinstance(block.terminator, ir.Return):
        return False
    first = getattr(block.body[0], "value", None)
    return isinstance(first, ir.Const) and first.value is None


@register_pass(mutates_CFG=True, analysis_only=False)
class ShareExits(FunctionPass):  # type: ignore[misc]
    """Numba releases every live variable at each exit, which with many guards is most code."""

    _name = "adcompiler_share_exits"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        exits = {label for label, block in blocks.items() if label and _gives_up(block)}
        kept = max(exits, default=None)
        for last in (block.terminator for block in blocks.values()):
            for field in "truebr", "falsebr", "target":
                if getattr(last, field, None) in exits:
                    setattr(last, field, kept)
        for label in exits - {kept}:
            del blocks[label]
        return len(exits) > 1


@register_pass(mutates_CFG=False, analysis_only=False)
class KeepNumbers(AnalysisPass):  # type: ignore[misc]
    """Deleting a number frees nothing, and is one more store for LLVM to reason about.

    Like the pass that places the deletions, it poses as an analysis, after which they may stay.
    """

    _name = "adcompiler_keep_numbers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        models = state.targetctx.data_model_manager

        def is_needed(step: Any) -> bool:
            if not isinstance(step, ir.Del):
                return True
            return bool(models[state.typemap[step.value]].contains_nrt_meminfo())

        for block in state.func_ir.blocks.values():
            block.body = list(filter(is_needed, block.body))
        return False


class KernelCompiler(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [step for step in manager.passes if step[0].__name__ not in _IDLE]
        manager.add_pass_after(ShareExits, FixupArgs)
        manager.add_pass_after(KeepNumbers, IRLegalization)
        manager.finalize()
        return [manager]
