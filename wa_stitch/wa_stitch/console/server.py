"""The console's web server."""

import json
import socket
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from pydantic import Field, TypeAdapter
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from wa_rectify import InputError, WaError
from wa_rectify.io.files.access import MAX_TEXT_BYTES
from wa_rectify.io.sinks.outputs import OUTPUT_SETTINGS, OutputName
from wa_rectify.options.base import Settings, validated
from wa_rectify.runtime.runtime import Runtime
from wa_stitch.console.guard import Guard
from wa_stitch.console.preview import Preview
from wa_stitch.console.state import ConsoleState, view_fields
from wa_stitch.options.console import ConsoleOptions

# An uploaded file grows by a third as text.
_MAX_BODY_BYTES = MAX_TEXT_BYTES * 3 // 2
_ARGUMENTS = TypeAdapter(dict[str, Any])
_Pixel = Annotated[int, Field(ge=-(1 << 20), le=1 << 20)]


class _PictureQuery(Settings):
    """An empty box is the whole frame."""

    left: _Pixel = 0
    top: _Pixel = 0
    right: _Pixel = 0
    bottom: _Pixel = 0
    width: int = Field(640, ge=1)


def serve_console(runtime: Runtime, state: ConsoleState, options: ConsoleOptions) -> None:
    """On a thread of its own, until the runtime stops."""
    app, (host, port) = Guard(_app(state), options.token()), options.host_and_port
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"The console cannot listen at {options.console_address}: {error.strerror}. "
            "Choose another console address."
        ) from None
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, log_level="error", lifespan="off", ws="none")
    )

    def stop() -> None:
        server.should_exit = server.force_exit = True

    url = f"http://{options.console_address.rpartition(':')[0]}:{listener.getsockname()[1]}"
    runtime.health.ok("console", f"The console is at {url}")
    runtime.on_stop(stop)
    runtime.start("console", lambda: server.run([listener]))


def _app(state: ConsoleState) -> Starlette:
    cameras, controls = state.camera_previews, state.controls

    def picture(request: Request, preview: Preview | None) -> Response:
        asked = validated(_PictureQuery, dict(request.query_params), "Cannot show that")
        if not (
            taken := preview and preview.take((asked.left, asked.top, asked.right, asked.bottom), asked.width)
        ):
            return Response(status_code=204)
        return Response(taken.jpeg, 200, {"X-Picture": json.dumps([*taken.size, *taken.box])}, "image/jpeg")

    def camera(request: Request) -> Response:
        index = request.path_params["index"]
        return picture(request, cameras[index] if index < len(cameras) else None)

    async def act(request: Request) -> Response:
        arguments = await _json_object(request)
        return JSONResponse(await run_in_threadpool(controls.act, request.path_params["action"], arguments))

    def switch(output: OutputName, on: bool, _request: Request) -> Response:
        if (status := controls.switch(output, on)).level != "ok":
            raise InputError(status.message)
        return JSONResponse(None)

    switches = [
        Route(f"/api/{verb}_{output}", partial(switch, output, verb == "start"), methods=["POST"])
        for verb in ("start", "stop")
        for output in OUTPUT_SETTINGS
    ]
    return Starlette(
        routes=[
            Route("/api/state", lambda _: JSONResponse(state.summary())),
            Route("/api/view_fields", lambda _: JSONResponse(view_fields())),
            Route("/api/cameras/{index:int}", camera),
            Route("/api/views/{name}", lambda own: picture(own, state.view_preview(own.path_params["name"]))),
            *switches,
            Route("/api/{action}", act, methods=["POST"]),
            # A colcon workspace may link to these files.
            Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True, follow_symlink=True)),
        ],
        exception_handlers={WaError: lambda _, error: PlainTextResponse(str(error), 400)},
    )


async def _json_object(request: Request) -> dict[str, Any]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            raise InputError("That is over the limit of 1 MiB. Check that it is a rig file.")
    try:
        return _ARGUMENTS.validate_json(body or "{}")
    except ValueError:
        raise InputError("Send the action's arguments as a JSON object.") from None
