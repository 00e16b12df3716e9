"""Reading a feature out of a column of arrays or vectors."""

import warnings
from collections.abc import Mapping, Sequence

from aamrt_spark.model.elements import Element
from aamrt_spark.model.errors import AamrtWarning
from aamrt_spark.sql.dialect import Dialect


def readable_elements(
    names: Sequence[str], elements: Mapping[str, Element], dialect: Dialect
) -> dict[str, Element]:
    """Those of the named features that are elements, if the engine has arrays."""
    found = {name: elements[name] for name in names if name in elements}
    if found and dialect.element is None:
        name, element = next(iter(found.items()))
        _warn(
            f"The model was fitted on the elements of column {element.column!r}, and "
            f"{dialect.name} has no arrays. This SQL needs a column for each element that it "
            f"tests: store element {element.position}, counting from 0, as {name!r}, and so on."
        )
        return {}
    vectors = [element.column for element in found.values() if element.is_in_vector]
    if vectors and dialect.vector_element is None:
        _warn(
            f"Column {vectors[0]!r} held Spark's vectors, and this {dialect.name} SQL reads it as "
            "arrays. Convert it with pyspark.ml.functions.vector_to_array when you store it."
        )
    return found


def element_sql(column: str, element: Element, dialect: Dialect) -> str:
    """As a double, which is how the fit read an element of any type."""
    template = (element.is_in_vector and dialect.vector_element) or dialect.element
    assert template
    sql = template.format(column, from_0=element.position, from_1=element.position + 1)
    return dialect.float_from_text[1].format(sql)


def _warn(message: str) -> None:
    warnings.warn(message, AamrtWarning, stacklevel=3)
