"""llama.cpp's server from the xllamacpp package, run as a module with a file, a window and a port.

The key that requests must carry is the first line of its input.

Its threads spin while they wait for each other, so it slows down badly when other programs want the cores.
GOMP_SPINCOUNT=5000 in the environment shortens that wait, at a cost on an idle machine that is not known.
"""

import os
import sys
import threading


def main(path: str, window: str, port: str) -> None:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.n_ctx, params.port = path, int(window), int(port)
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [input()]
    params.cors_origins, params.cors_credentials, params.ui = "", False, False  # no web page is its client
    params.use_jinja, params.n_parallel = True, 1
    params.cache_ram_mib = 0  # one conversation needs no saved prompts beside its own
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Beyond a few cores, half are usually second threads of the same ones, which slow it down.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = max(min(cores, 4), cores // 2)
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
