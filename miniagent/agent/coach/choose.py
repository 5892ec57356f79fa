"""Which coach a job gets."""

from miniagent.agent.check import Check
from miniagent.agent.coach.fresh_attempts import FreshAttempts
from miniagent.agent.coach.job import Job
from miniagent.agent.coach.persistent import Persistent
from miniagent.agent.coach.plain import Plain


def choose_coach(job: Job, check: Check | None) -> Plain:
    """Once for a job, and never by the strategy, so that two strategies are compared under one loop."""
    if check is None:
        return Plain(job)
    if job.session.setup.profile.fresh_attempts:
        return FreshAttempts(job, check)
    return Persistent(job, check)
