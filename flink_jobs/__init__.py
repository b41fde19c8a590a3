"""The Flink job: its graph, operators and state, and running it on this machine."""

import sys

# A PyFlink worker replaces `print`, and numba will not load unless it finds the new one in the module that made it.
vars(sys.modules[print.__module__]).setdefault(print.__name__, print)
