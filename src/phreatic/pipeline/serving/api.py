"""The champions over HTTP."""

import ipaddress
import json

import pandas as pd
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse

from phreatic.pipeline.config import Config
from phreatic.pipeline.records.registry import NoChampion
from phreatic.pipeline.serving.forecasts import Forecasts
from phreatic.pipeline.serving.verdicts import Verdicts
from phreatic.tables.errors import DataError, listed

MOST_BYTES = 20_000_000
MOST_SAMPLES = 50_000
MOST_FIELDS = 200


async def _tables(request: Request, *names: str) -> dict[str, pd.DataFrame]:
    """Read a JSON object whose values are lists of rows."""
    # Demanding JSON also keeps web pages from posting here: they would need a permission that is never given.
    if request.headers.get("content-type", "").split(";")[0].strip() != "application/json":
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            raise HTTPException(413, f"The request is past the limit of {MOST_BYTES:,} bytes. Send it in parts.")
    try:
        given = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The request is not JSON: {error}.") from None
    if not isinstance(given, dict) or given.keys() - set(names):
        raise DataError(f"Send an object with only {' and '.join(names)}.")
    for name, rows in given.items():
        flat = isinstance(rows, list) and all(
            isinstance(row, dict) and not any(isinstance(v, list | dict | bool) for v in row.values()) for row in rows
        )
        if not flat or not rows or len({key for row in rows for key in row}) > MOST_FIELDS:
            raise DataError(f"{name} must be a list of rows, each an object of up to {MOST_FIELDS} numbers and texts.")
    return {name: pd.DataFrame(rows) for name, rows in given.items()}


def _reply(model: str, version: int, name: str, table: pd.DataFrame) -> Response:
    columns = {
        key: (column.dt.strftime("%Y-%m-%d") if column.dtype.kind == "M" else column).tolist()
        for key, column in table.items()
    }
    rows = [
        {key: None if pd.isna(value) else value for key, value in zip(columns, row, strict=True)}
        for row in zip(*columns.values(), strict=True)
    ]
    return JSONResponse({"model": model, "version": version, name: rows})


def application(config: Config, host: str) -> FastAPI:
    app = FastAPI(title="phreatic", openapi_url=None)  # No API pages: they load scripts from the web.
    if host == "localhost" or (host.replace(".", "").isdecimal() and ipaddress.ip_address(host).is_loopback):
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", host])
    forecasts, verdicts = Forecasts(config) if config.forecast else None, Verdicts(config) if config.identify else None
    champions = [one for one in (forecasts, verdicts) if one]

    @app.exception_handler(DataError)
    def refuse(_: Request, error: DataError) -> Response:
        return JSONResponse({"detail": str(error)}, 503 if isinstance(error, NoChampion) else 422)

    @app.get("/health")
    def health() -> dict[str, int]:
        return {one.problem.name: one.current()[0] for one in champions}

    if forecasts:
        _add_forecasts(app, forecasts)
    if verdicts:
        _add_verdicts(app, verdicts)
    return app


def _add_forecasts(app: FastAPI, champion: Forecasts) -> None:
    def answer(well: str | None, **tables: pd.DataFrame) -> Response:
        version, table = champion.forecast(**tables)
        if well is not None and not (table["well"] == well).any():
            raise HTTPException(
                404, f"There is no forecast for well {well}; there are for {listed(table['well'].unique())}."
            )
        return _reply(
            champion.problem.name, version, "forecast", table if well is None else table[table["well"] == well]
        )

    @app.get("/forecast")
    def latest(well: str | None = None) -> Response:
        return answer(well)

    @app.post("/forecast")
    async def supposing(request: Request, well: str | None = None) -> Response:
        return await run_in_threadpool(answer, well, **await _tables(request, "history", "future"))


def _add_verdicts(app: FastAPI, champion: Verdicts) -> None:
    @app.post("/identify")
    async def identify(request: Request) -> Response:
        if (samples := (await _tables(request, "samples")).get("samples")) is None:
            raise DataError("Send samples: a list of rows with na_k, ca, mg, cl, hco3 and so4 in mg/L.")
        if len(samples) > MOST_SAMPLES:
            raise HTTPException(413, f"That is past the limit of {MOST_SAMPLES:,} samples. Send them in parts.")
        version, table, _ = await run_in_threadpool(champion.identify, samples)
        return _reply(champion.problem.name, version, "verdicts", table)
