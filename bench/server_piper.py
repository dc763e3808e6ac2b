"""server_piper.py THREADS OPTION...: Piper's HTTP server, with onnxruntime at its best settings."""

import sys

import onnxruntime
from piper import http_server
from piper_engines import best_options

if __name__ == "__main__":
    tuned = best_options(int(sys.argv.pop(1)))
    onnxruntime.SessionOptions = lambda: tuned  # The server has no option for them.
    http_server.main()
