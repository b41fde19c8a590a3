#!/bin/sh
# The Kubernetes operator starts its containers through a script at this path.
exec "$@"
