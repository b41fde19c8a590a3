"""The words that plants write for a value, in messages and in history files alike."""

_PAIRS = (
    ("true", "false"),
    ("on", "off"),
    ("open", "closed"),
    ("opened", "close"),
    ("running", "stopped"),
    ("run", "stop"),
    ("active", "inactive"),
    ("enabled", "disabled"),
    ("yes", "no"),
    ("wahr", "falsch"),
    ("ein", "aus"),
    ("auf", "zu"),
)
STATES: dict[str, float] = {one: 1.0 for one, _ in _PAIRS} | {zero: 0.0 for _, zero in _PAIRS}
