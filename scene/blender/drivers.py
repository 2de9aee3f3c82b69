"""What a driver's expression needs: Python, the file's scripts, or nothing but its variables."""

import builtins
import math
from collections.abc import Iterator
from dis import get_instructions
from types import CodeType
from typing import Any

import bpy

_BUILTINS = ("abs", "all", "any", "bool", "float", "int", "len", "max", "min", "round", "sum")
_PYTHON_ARITHMETIC = {name: getattr(builtins, name) for name in _BUILTINS}
_PYTHON_ARITHMETIC |= {name: value for name, value in vars(math).items() if not name.startswith("_")}
_BLENDER_ARITHMETIC = ("clamp", "lerp", "smoothstep")


def needs_python(driver: Any) -> bool:
    """Tell whether the driver is an expression that is too much for Blender's own simple evaluator."""
    return driver.type == "SCRIPTED" and bool(driver.expression) and not driver.is_simple_expression


def is_refused(driver: Any) -> bool:
    """Tell whether Blender refuses to run the driver while auto-run is off.

    The names and opcodes that it lets pass differ between versions, so Blender is asked. The expression is not run.
    """
    import _bpy  # type: ignore[import-not-found]  # It exists only once bpy is loaded.

    code = _compiled(driver) if needs_python(driver) else None
    if code is None:
        return False
    is_secure = getattr(_bpy, "_driver_secure_code_test", None)
    if is_secure is None:  # It is no public function, so a later Blender may lack it.
        return not is_arithmetic(driver)
    given = [*_variables(driver), "frame", "depsgraph", *(["self"] if driver.use_self else [])]
    return not is_secure(code, namespace=dict.fromkeys(given), verbose=False)


def needs_scripts(driver: Any) -> bool:
    """Tell whether the driver may give another result in a Blender that opens the file with auto-run off.

    That Blender would refuse it, or lack a name that a script has put into the drivers' namespace in this one.
    """
    code = _compiled(driver) if needs_python(driver) else None
    if code is None:
        return False
    names = set(code.co_names) - _variables(driver) - {"frame", "self"}
    return is_refused(driver) or not all(map(_is_stock_arithmetic, names))


def is_arithmetic(driver: Any) -> bool:
    """Tell whether the expression only does arithmetic on its variables and the frame. Any other could read anything.

    This is not Blender's test of what is secure. That refuses `abs`, and lets pass whatever a script has registered.
    """
    code = _compiled(driver)
    if code is None:
        return False
    for part in _with_nested(code):
        names = set(part.co_names) - _variables(driver) - {"frame"}
        reads_attributes = any(step.opname in ("LOAD_ATTR", "LOAD_METHOD") for step in get_instructions(part))
        if reads_attributes or not all(map(_is_stock_arithmetic, names)):
            return False
    return True


def _compiled(driver: Any) -> CodeType | None:
    """Return the expression's code, or None if it is no valid Python."""
    try:
        return compile(driver.expression.strip(), "driver", "eval")
    except (SyntaxError, ValueError):
        return None


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    """Yield the code, and that of the lambdas and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _variables(driver: Any) -> set[str]:
    return {variable.name for variable in driver.variables}


def _is_stock_arithmetic(name: str) -> bool:
    """Tell whether the name is one of Blender's maths functions or constants, and no script has replaced it."""
    import bl_math  # It exists only once bpy is loaded.

    stock = getattr(bl_math, name) if name in _BLENDER_ARITHMETIC else _PYTHON_ARITHMETIC.get(name)
    return stock is not None and bpy.app.driver_namespace.get(name, stock) is stock
