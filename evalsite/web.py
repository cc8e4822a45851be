"""One web process, on a listening socket that it inherits. `evalsite serve` starts these."""

import gc
import os
import resource
import socket
import sys

import click
import uvicorn


@click.command()
@click.option("--fd", type=int, required=True)
def web(fd: int) -> None:
    from django.conf import settings

    from evalsite.asgi import application

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)  # each socket is one
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    # The recorder gives up the interpreter at every row, and by default waits 5 ms to get it back.
    sys.setswitchinterval(0.0002)
    # A full collection walks every socket's objects, and all rooms wait for it.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    config = uvicorn.Config(
        application,
        ws="websockets-sansio",
        ws_max_size=2 * settings.MAX_FRAME_BYTES,  # a frame somewhat over the limit is refused in words
        ws_per_message_deflate=False,
        backlog=4096,
        lifespan="on",
        proxy_headers=bool(settings.PUBLIC_URL),
        forwarded_allow_ips=os.environ.get("EVALSITE_PROXIES", "127.0.0.1"),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=fd)])


if __name__ == "__main__":
    web()
