"""One web process: Daphne, on a listening socket that it inherits. `evalsite serve` starts these."""

import resource

import click


@click.command()
@click.option("--fd", type=int, required=True)
def web(fd: int) -> None:
    from daphne.server import Server  # first, because it installs Twisted's reactor

    from django.conf import settings  # isort: skip

    from evalsite.asgi import application

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)  # each socket is one
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    proxied = bool(settings.PUBLIC_URL)
    Server(
        application,
        endpoints=[f"fd:fileno={fd}"],
        # Above the frame limit, so that a frame somewhat over it is refused in words.
        websocket_max_message_size=2 * settings.MAX_FRAME_BYTES,
        websocket_max_frame_size=2 * settings.MAX_FRAME_BYTES,
        websocket_handshake_timeout=30,
        websocket_connect_timeout=30,
        proxy_forwarded_address_header="X-Forwarded-For" if proxied else None,
        proxy_forwarded_proto_header="X-Forwarded-Proto" if proxied else None,
        server_name="evalsite",
    ).run()


if __name__ == "__main__":
    web()
