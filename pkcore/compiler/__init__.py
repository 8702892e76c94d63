"""Binds a model to its data and compiles it to tapes that the kernel runs."""

from pkcore.compiler.folding import Folder
from pkcore.compiler.program import Program, compile_program

__all__ = ["Folder", "Program", "compile_program"]
