import subprocess
import sys

from validate.checks import kinds


def test_each_module_holds_the_kind_of_its_name():
    assert all(check.model_fields["kind"].default == name for name, check in kinds().items())


def test_a_users_kind_replaces_ours_even_if_ours_is_imported_later():
    script = """
from validate.checks import Check, kinds, register

@register
class Own(Check):
    kind: str = "npde"

import validate.checks.npde
assert kinds()["npde"] is Own
"""
    subprocess.run([sys.executable, "-c", script], check=True)
