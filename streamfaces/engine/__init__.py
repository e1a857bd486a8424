"""One frame in, one result out, with learning beside it."""
