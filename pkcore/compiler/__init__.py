"""Binds a model to its data and compiles it to tapes that the kernel runs."""

from pkcore.compiler.folding import Folder
from pkcore.compiler.program import Program, compile_program
from pkcore.compiler.soundness import require_sound

__all__ = ["Folder", "Program", "compile_program", "require_sound"]
