"""The pages and the API. Start reading at `page.py`.

Aiohttp is slow to load, so the modules that import it are first imported on the page's own thread.
"""
