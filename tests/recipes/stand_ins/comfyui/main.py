"""Stands in for ComfyUI: answers the four requests of the recipe's check, with the real wheels."""

import argparse
import io

import comfyui_frontend_package  # noqa: F401
import numpy as np
from aiohttp import web
from PIL import Image

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int)
for name in ("input", "output", "user", "temp"):
    parser.add_argument(f"--{name}-directory")
parser.add_argument("--database-url")
parser.add_argument("--cpu", action="store_true", required=True)
routes, saved = web.RouteTableDef(), io.BytesIO()


@routes.get("/system_stats")
async def system_stats(request):
    return web.json_response({"devices": [{"name": "cpu", "type": "cpu"}]})


@routes.post("/prompt")
async def prompt(request):
    empty = (await request.json())["prompt"]["1"]["inputs"]
    colour = list(empty["color"].to_bytes(3, "big"))
    Image.fromarray(np.full((empty["height"], empty["width"], 3), colour, "uint8")).save(
        saved, "png"
    )
    return web.json_response({"prompt_id": "job"})


@routes.get("/history/job")
async def history(request):
    images = [{"filename": "check.png", "subfolder": "", "type": "output"}]
    return web.json_response({"job": {"outputs": {"3": {"images": images}}}})


@routes.get("/view")
async def view(request):
    return web.Response(body=saved.getvalue())


app = web.Application()
app.add_routes(routes)
web.run_app(app, host="127.0.0.1", port=parser.parse_args().port)
