"""The [messages] section of the settings file."""

import msgspec


class MessageSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: str = "native"
    names: dict[str, str] = {}

    @property
    def needs_keys(self) -> bool:
        return False
