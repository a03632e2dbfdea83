"""Healthy cases that the rules were designed for, by their author."""

from why.cases.designed import site
from why.cases.model import Case, Scene
from why.cases.stage import Stage
from why.cases.truths import cpu_seconds, family, rate


@Case
def node_long_polls(stage: Stage) -> Scene:
    """Clients wait for news, which comes every few seconds. The route's name does not say so."""
    front = stage.nginx(stage.node("chat"))
    stage.load(front, "messages", rate=4, warm=0)
    return Scene([front], [], stage.load(front, "ping", rate=20).fine())


@Case
def python_long_polls(stage: Stage) -> Scene:
    """Each of a few threads holds a request for three seconds, in case there is news."""
    front = stage.nginx(site(stage))
    stage.load(front, "inbox", rate=2, connections=4, warm=0)
    return Scene([front], [], stage.load(front, "ping", rate=20).fine())


@Case
def busy_pipeline(stage: Stage) -> Scene:
    """Every stage of a pipeline is the target's, and the slowest works flat out."""
    job = stage.shell("cat /dev/urandom | base64 | gzip -9 >/dev/null")
    job.wait_until(lambda: len(family(job.pid)) == 4)
    stages = family(job.pid)
    return Scene([job], [], [rate("CPU seconds", lambda: sum(map(cpu_seconds, stages)), least=0.3)])
