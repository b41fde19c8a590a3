"""Options that several commands share, declared once as the fields of a dataclass."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offers each field of the command's `options` as an option, and as a keyword, of its own."""
    own = inspect.signature(command)
    group = own.parameters["options"].annotation
    shared = inspect.signature(group).parameters

    @wraps(command)
    def spread(*arguments: Any, **flags: Any) -> None:
        options = group(**{name: flags.pop(name) for name in shared if name in flags})
        command(*arguments, **flags, options=options)

    parameters = [*(each for each in own.parameters.values() if each.name != "options"), *shared.values()]
    spread.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {each.name: each.annotation for each in parameters}
    return spread
