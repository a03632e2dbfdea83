"""Faults in and around PostgreSQL."""

from harness.setups.servers import Server
from why.cases.model import Blame, Case, Scene
from why.cases.stage import Stage, backends, one_in, sql
from why.cases.truths import rate


def hold_row(stage: Stage, database: Server, held_ms: int, free_ms: int) -> Blame:
    job = stage.pgbench(database, f"""
        BEGIN;
        UPDATE products SET stock = stock + 100 WHERE id = 7;
        \\sleep {held_ms} ms
        COMMIT;
        \\sleep {free_ms} ms
    """)
    return Blame("database-lock lock-contention", backends(database, "pgbench"), job)


@Case
def row_lock(stage: Stage) -> Scene:
    """A restocking job keeps a popular row locked for 250 ms of each second."""
    database = stage.postgres()
    front = stage.nginx(stage.gunicorn(database=database))
    fault = hold_row(stage, database, 250, 750)
    load = stage.load(front, "product", "reserve")
    return Scene([front], [fault], load.tail(100, least=10), ["UPDATE products", "reserve"])


@Case
def missing_index(stage: Stage) -> Scene:
    """Each look-up of a customer's orders reads the whole table."""
    database = stage.postgres("CREATE TABLE orders AS SELECT id, id || '@shop.test' AS email"
                              " FROM generate_series(1, 600000) id")
    front = stage.nginx(stage.gunicorn(database=database))
    load = stage.load(front, "order_history", rate=8)
    return Scene([front], [Blame("slow-statement", backends(database))], load.slow(20),
                 ["FROM orders", "order_history"])


@Case
def rare_report(stage: Stage) -> Scene:
    """One request in a hundred runs a report with a costly join."""
    database = stage.postgres()
    site = stage.gunicorn(database=database)
    load = stage.load(site, *one_in(100, "sales_report", "product"), rate=60)
    return Scene([site], [Blame("slow-statement", backends(database))], load.tail(100),
                 ["count(DISTINCT", "sales_report"])


@Case
def connection_per_request(stage: Stage) -> Scene:
    """With no pool, each request makes PostgreSQL fork and set up a backend for one query."""
    database = stage.postgres()
    site = stage.gunicorn(database=database)
    front = stage.nginx(site)
    load = stage.load(front, "account", rate=50)
    sessions = rate("sessions", lambda: int(sql(
        database, "SELECT sum(sessions) FROM pg_stat_database")), least=25)
    return Scene([front], [Blame("process-churn", database.process.pid, site)],
                 [*load.slow(3), sessions], ["account", "connect"])


@Case
def query_per_row(stage: Stage) -> Scene:
    """A page makes a thousand fast queries, one for each row that it lists."""
    database = stage.postgres()
    site = stage.gunicorn(database=database)
    front = stage.nginx(site)
    load = stage.load(front, "catalogue", rate=4)
    fault = Blame("small-io hot-thread", site).otherwise("slow-statement", backends(database))
    return Scene([front], [fault], load.slow(30), ["catalogue", "FROM products"])


@Case
def slow_trigger(stage: Stage) -> Scene:
    """A plain INSERT fires a trigger that waits for 80 ms, on no CPU and no lock."""
    database = stage.postgres("""
        CREATE TABLE reviews (product int);
        CREATE FUNCTION moderate() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN PERFORM pg_sleep(0.08); RETURN NEW; END';
        CREATE TRIGGER moderate BEFORE INSERT ON reviews FOR EACH ROW EXECUTE FUNCTION moderate()
    """)
    front = stage.nginx(stage.gunicorn(database=database))
    load = stage.load(front, *one_in(4, "add_review", "product"))
    return Scene([front], [Blame("slow-statement dependency-wait", backends(database))],
                 load.tail(80, least=30), ["INSERT INTO reviews", "add_review"])
