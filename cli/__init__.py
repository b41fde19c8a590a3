"""The command line: arguments, progress, printing and exit codes. A file a command."""
