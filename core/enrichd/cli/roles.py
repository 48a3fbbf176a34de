"""What pods run. The chart and the operator set their variables."""

import click


@click.command()
@click.option("--host", default="0.0.0.0", show_default=True, help="The address to listen on.")
@click.option("--port", default=8080, show_default=True, type=click.IntRange(0, 65535))
def serve(host: str, port: int) -> None:
    """Run the catalog, with its API and console, and no workers.

    It reads ENRICHD_DATA, ENRICHD_NATS_URL and ENRICHD_TOKEN. On a laptop, use `enrichd up`.

    \b
    Example:
      ENRICHD_DATA=/data ENRICHD_NATS_URL=nats://nats:4222 enrichd serve
    """
    from enrichd import server

    server.serve(host, port)


@click.command()
def worker() -> None:
    """Run one replica of a worker.

    It reads what to run from ENRICHD_WORKER, and also ENRICHD_URL, ENRICHD_TOKEN and ENRICHD_NATS_URL.

    \b
    Example:
      ENRICHD_WORKER='{"name": "thumbnail", "revision": "1", "uses": "thumbnail"}' enrichd worker
    """
    from enrichd.runtime import pod

    pod.run()


@click.command()
def operator() -> None:
    """Turn resources into Deployments, and scale them.

    It serves the namespace ENRICHD_NAMESPACE, and reaches the catalog with ENRICHD_URL and ENRICHD_TOKEN.

    \b
    Example:
      ENRICHD_NAMESPACE=files ENRICHD_URL=http://enrichd:8080 enrichd operator
    """
    from enrichd_operator import main

    main.run()
