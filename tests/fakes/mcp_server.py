"""A real MCP server with made-up tools: on standard input and output, or on HTTP at the port given."""

import os
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import BlobResourceContents, EmbeddedResource, ResourceLink, TextResourceContents

server = MCPServer("shop", log_level="CRITICAL")


@server.tool()
def stock(item: str, colour: str = "red") -> dict[str, int | str]:
    """How many there are."""
    if item != "kite":
        raise ToolError(f"we sell no {item}\nask at the desk")
    return {"item": item, "colour": colour, "count": 3}


@server.tool(name="read-variable", structured_output=False)
def read_variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def variables() -> dict[str, str]:
    return dict(os.environ)


@server.tool(structured_output=False)
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool(structured_output=False)
def leaflet() -> str:
    return "Buy kites. " * 50_000


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def crash() -> None:
    os._exit(1)


@server.tool()
async def hang() -> None:
    await anyio.sleep_forever()


@server.tool(structured_output=False)
def papers():
    hours = TextResourceContents(uri="file:///hours.txt", text="Open from nine.")
    logo = BlobResourceContents(uri="file:///logo.png", blob="AAAA")
    link = ResourceLink(type="resource_link", name="Prices", uri="https://shop.test/prices")
    return [*(EmbeddedResource(type="resource", resource=each) for each in (hours, logo)), link]


ODD_SCHEMAS = {
    "either": {"anyOf": [{"properties": {"item": {"type": "string"}}}, {"properties": {"code": {"type": "integer"}}}]},
    "basket": {"properties": {"items": {"type": "array"}}},
}
for odd_name, odd_schema in ODD_SCHEMAS.items():
    server.add_tool(pid, name=odd_name)
    server._tool_manager.get_tool(odd_name).parameters = {"type": "object"} | odd_schema


if __name__ == "__main__":
    if Path(os.environ.get("CLOSED_SIGN", "")).is_file():
        sys.exit("closed")
    if len(sys.argv) > 1:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()
