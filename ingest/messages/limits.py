"""What a message may hold. Each limit is far above what plants send. Python's stack bounds the nesting."""

MESSAGE_BYTES = 16 * 2**20  # Kafka's own default is 1 MiB
READINGS_IN_MESSAGE = 200_000
NAME_LENGTH = 512
REMEMBERED_NAMES = 250_000  # besides the bundle's. Forgetting them costs time, and changes no result
REPORTED_NAMES = 20
