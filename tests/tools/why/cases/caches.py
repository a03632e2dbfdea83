"""Faults in and around Redis."""

import os
import signal

from harness.process import spawn
from harness.setups.servers import Server
from why.cases.model import Blame, Case, Scene
from why.cases.stage import Stage, one_in


def run_script(stage: Stage, cache: Server, ms: int, every: float) -> Blame:
    stage.redis_every(every, cache, "EVAL", f"""
        local function now() local t = redis.call('TIME') return t[1] * 1e3 + t[2] / 1e3 end
        local done = now() + {ms}
        while now() < done do for i = 1, 10000 do math.sqrt(i) end end""", 0)
    return Blame("slow-statement", cache)


@Case
def lua_script(stage: Stage) -> Scene:
    """Another client runs a Lua script of 300 ms every four seconds."""
    cache = stage.redis(1000)
    front = stage.nginx(stage.gunicorn(cache=cache))
    fault = run_script(stage, cache, 300, 3.7)
    return Scene([front], [fault], stage.load(front, "session").tail(100), ["EVAL"])


@Case
def keys_scan(stage: Stage) -> Scene:
    """A monitor runs KEYS over a million sessions every two seconds."""
    cache = stage.redis(1_000_000)
    site = stage.gunicorn(cache=cache)
    stage.redis_every(2, cache, "KEYS", "*:expired")
    return Scene([site], [Blame("slow-statement", cache)], stage.load(site, "session").tail(40),
                 ["KEYS"])


@Case
def sort_large_set(stage: Stage) -> Scene:
    """One request in eighty sorts a large set, and the rest queue on the same connection."""
    cache = stage.redis()
    spawn(["redis-cli", "-p", cache.port, "EVAL",
           "for i = 1, 400000 do redis.call('SADD', 'players', 'p' .. i) end", 0])
    front = stage.nginx(stage.node(cache=cache))
    load = stage.load(front, *one_in(80, "leaderboard", "vote"), rate=50)
    return Scene([front], [Blame("slow-statement", cache)], load.tail(40, path="vote"),
                 ["SORT", "leaderboard"])


@Case
def stopped_cache(stage: Stage) -> Scene:
    """Redis got a SIGSTOP before the run, and a Go service's calls to it time out."""
    cache = stage.redis()
    front = stage.nginx(stage.go(cache=cache))
    load = stage.load(front, "visit", rate=6)
    os.kill(cache.process.pid, signal.SIGSTOP)
    load.process.wait_for(" 503 ")
    return Scene([front], [Blame("stopped", cache)], load.hung(), ["redis"])
