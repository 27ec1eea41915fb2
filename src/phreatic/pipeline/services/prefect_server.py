"""Prefect's server, answering only to loopback names.

Its API can run code, and `prefect server start` checks no Host, so a web page could reach it by rebinding its own name.
"""

import sys

import uvicorn
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from prefect.server.api.server import create_app

if __name__ == "__main__":
    host, port = sys.argv[1:]
    app = TrustedHostMiddleware(create_app(final=True), [host, "localhost"])
    uvicorn.run(app, host=host, port=int(port), log_level="warning")
