"""Kafka messages to readings. docs/messages.md has the formats and the rules."""

from plantwatch.ingest.messages.decoder import Decoded, MessageDecoder
from plantwatch.ingest.messages.settings import MessageSettings

__all__ = ["Decoded", "MessageDecoder", "MessageSettings"]
