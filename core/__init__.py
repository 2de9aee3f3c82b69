"""This holds plain data and maths, in glTF's conventions: Y up, metres, seconds, quaternions as x y z w."""

__all__: list[str] = []
