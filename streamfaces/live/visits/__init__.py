"""Who is present. A visit is one person's presence at one source, across brief losses of the face."""

from streamfaces.live.visits.following import Visits
from streamfaces.live.visits.visit import Event, Visit

__all__ = ["Event", "Visit", "Visits"]
