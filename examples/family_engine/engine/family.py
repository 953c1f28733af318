"""What the engine's kernel families have in common. Nothing here knows of orchestrate."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Field:
    """What a wrapper chooses a variant by."""

    name: str
    letter: str  # stands for it in a variant's key


class Family:
    FIELDS: tuple[Field, ...] = ()
    SHAPES: tuple[tuple[int, ...], ...] = ()  # a value for each field, the most used first

    @classmethod
    def rows(cls):
        for shape in cls.SHAPES:
            key = "_".join(f"{field.letter}{shape[at]}" for at, field in enumerate(cls.FIELDS))
            yield {"variant_key": key, **{field.name: shape[at] for at, field in enumerate(cls.FIELDS)}}
