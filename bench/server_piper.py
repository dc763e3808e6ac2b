"""server_piper.py THREADS MODULE OPTION...: a server of Piper's, with onnxruntime at its best."""

import runpy
import sys

import onnxruntime
from piper_engines import best_options

if __name__ == "__main__":
    tuned = best_options(int(sys.argv.pop(1)))
    onnxruntime.SessionOptions = lambda: tuned  # The servers have no option for them.
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
