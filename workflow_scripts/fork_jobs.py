"""Import the modules that the arguments name, and then fork a job for each that Snakemake sends."""

import sys

from forgetscope.runtime.fork_server import serve

serve(sys.argv[1:])
