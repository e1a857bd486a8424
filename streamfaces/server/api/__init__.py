"""The JSON API. `operations` says what it does in plain methods; `transport` and `openapi` are made from those."""
