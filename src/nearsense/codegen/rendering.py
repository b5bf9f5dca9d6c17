"""The templates of the generated files."""

from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from nearsense.codegen import text


def render(template: str, /, **context: object) -> str:
    return _templates().get_template(f"{template}.j2").render(context)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("nearsense.codegen"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["version"] = version("nearsense")
    environment.filters |= {
        "literal": text.literal,
        "remark": text.remark,
        "identifiers": text.identifiers,
        "hex": "0x{:02X}".format,
    }
    return environment
