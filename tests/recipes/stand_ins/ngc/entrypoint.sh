#!/bin/sh
echo "== PyTorch =="
exec "$@"
