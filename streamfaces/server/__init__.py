"""The live page. Only `server` imports aiohttp, on the page's own thread."""
