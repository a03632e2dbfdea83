"""Connections in each protocol, with the events that they should give. Every secret is SECRET."""

import struct
from typing import Any, Optional

from harness.requests import SECRET, Exchange, dns, exchange, mysql, pg, resp

LARGE = SECRET * 40000


def together(*exchanges: Exchange) -> Exchange:
    """Pipelined: every request is sent before any reply."""
    steps = [step for each in exchanges for step in each.steps]
    return Exchange([(side, b"".join(data for action, data in steps if action == side))
                     for side in ("ask", "reply")],
                    [event for each in exchanges for event in each.events])


# ---- HTTP: method, host, path, route, status, bytes

def head(line: str, *headers: str) -> bytes:
    return "\r\n".join([line, *headers, "Cookie: id=hunter2", "", ""]).encode()


def sized(status: int, body: bytes = SECRET) -> bytes:
    return head(f"HTTP/1.1 {status} Text", "Content-Type: text/plain",
                f"content-LENGTH:  {len(body)} ") + body


def chunks(*pieces: bytes) -> bytes:
    return b"".join(b"%X;name=x\r\n%s\r\n" % (len(piece), piece) for piece in pieces) + \
        b"0\r\nContent-Length: hunter2\r\n\r\n"


def get(target: str, path: str = "", route: str = "", reply: bytes = sized(200),
        method: str = "GET", headers: tuple[str, ...] = (), body: bytes = b"") -> Exchange:
    request = head(f"{method} {target} HTTP/1.1", "Host: shop.test:80", "Hosting: hunter2",
                   *headers)
    return exchange(request + body, reply, method, "shop.test:80", path or target,
                    route or path or target, int(reply[9:12]), len(reply))


def http_connections() -> list[list[Exchange]]:
    chunked = "Transfer-Encoding: gzip, Chunked"
    inner = head("GET /hunter2 HTTP/1.1")
    interim, file_head = b"HTTP/1.1 100 Continue\r\n\r\n", sized(200, LARGE)[:-len(LARGE)]
    unsized = head("HTTP/1.0 200 OK") + LARGE
    uuid = "3f2a9c8b-7d6e-4f40-9a1b-0c2d3e4f5a6b"
    return [
        [
            get("/"),
            get("/a?token=hunter2", "/a"),
            get("/a;jsessionid=hunter2", "/a"),
            get("/users/42/orders/7", route="/users/*/orders/*"),
            get(f"/v2/{uuid}/", route="/v2/*/"),
            get("/t/dGhpcyBpcyBhIHRva2Vu9xyz", route="/t/*"),
            get("/recommendations-v2/feed"),
            get("/t/" + "x9" * 200 + "/end", ("/t/" + "x9" * 200)[:125] + "..", "/t/*/end"),
            get("http://me:hunter2@far.test/b?hunter2", "/b"),
            get("*", method="OPTIONS"),
            get("/head", reply=sized(200)[:-len(SECRET)], method="HEAD"),
            get("/same", reply=head("HTTP/1.1 304 Not Modified", "Content-Length: 9")),
            get("/none", reply=head("HTTP/1.1 204 No Content"), method="DELETE"),
            get("/large", reply=sized(500, LARGE)),
            get("/nested", reply=sized(200, sized(404))),
            get("/chunks",
                reply=head("HTTP/1.1 200 OK", chunked) + chunks(b"0\r\n\r\n", LARGE, b"x")),
            get("/up", method="POST", headers=(f"Content-Length: {len(inner)}", ), body=inner),
            get("/up", method="PUT", headers=(chunked, ), body=chunks(inner, LARGE))],
        [
            together(get("/1st"), get("/2nd", reply=sized(200)[:-len(SECRET)], method="HEAD"),
                     *[get("/more", reply=sized(404))] * 20),
            Exchange([
                ("ask", head("POST /wait HTTP/1.1", "Expect: 100-continue", "Content-Length: 7")),
                ("reply", interim), ("ask", SECRET), ("reply", sized(201))],
                     [("POST", None, "/wait", "/wait", 201, len(interim + sized(201)))]),
            Exchange([("ask", b"GET /file HTTP/1.1\nhost:h\n\n"), ("reply", file_head),
                      ("sendfile", LARGE)],
                     [("GET", "h", "/file", "/file", 200, len(file_head + LARGE))]),
            Exchange([("ask", head("GET /old HTTP/1.0")), ("reply", unsized), ("close", None)],
                     [("GET", None, "/old", "/old", 200, len(unsized))])],
        [
            get("/socket", reply=head("HTTP/1.1 101 Switching Protocols")),
            exchange(b"\x81\x07" + SECRET, b"\x81\x07" + SECRET)]]


# ---- Redis: command, error, bytes

def command(words: bytes, reply: bytes, error: Optional[str] = None) -> Exchange:
    return exchange(resp(*words.split()), reply,
                    words.split()[0].decode().upper(), error, len(reply))


def redis_connections() -> list[list[Exchange]]:
    okay, unknown = b"+OK\r\n", b"-ERR unknown command 'hunter2'\r\n"

    def confirmation(kind: bytes, first: bytes = b"*") -> bytes:
        return first + b"3" + resp(kind, SECRET)[2:] + b":1\r\n"

    def pushed(data: bytes) -> Exchange:
        return Exchange([("reply", data)], [])

    message = resp(b"message", SECRET, SECRET)
    return [[
        command(b"auth hunter2", okay),
        command(b"SET hunter2 " + LARGE, okay),
        command(b"GET hunter2",
                resp(LARGE)[4:]),
        command(b"GET hunter2", b"$-1\r\n"),
        command(b"BLPOP hunter2 1", b"*-1\r\n"),
        command(b"KEYS hunter2", b"*0\r\n"),
        command(b"LRANGE hunter2 0 -1", resp(b"message", b"", resp(b"x"))),
        command(b"EXEC", b"*3\r\n:1\r\n-ERR hunter2\r\n*2\r\n+a\r\n*1\r\n$-1\r\n"),
        command(b"INCR hunter2", b"-WRONGTYPE hunter2\r\n", "WRONGTYPE"),
        command(b"EVAL hunter2 0", b"-hunter2\r\n", "ERR"),
        command(b"EVALSHA hunter2 0", b"-HUNTER\r\n", "ERR"),
        command(b"EVALSHA hunter2 0", b"-NOSCRIPT hunter2\r\n", "NOSCRIPT"),
        command(b"JSON.GET hunter2", b":-5\r\n"),
        exchange(resp(SECRET), unknown, None, "ERR", len(unknown)),
        exchange(b"echo hunter2\r\n", okay, "ECHO", None, 5),
        together(*[command(b"INCR hunter2", b":1\r\n"),
                   command(b"GET k", b"$1\r\nv\r\n")] * 40)],
            [
                exchange(b"PING\r\n", b"+PONG\r\n", "PING", None, 7),
                command(b"SUBSCRIBE a b", confirmation(b"subscribe")),
                pushed(confirmation(b"subscribe")),
                pushed(message),
                Exchange([("ask", resp(b"PING")), ("reply", message + resp(b"pong", b""))],
                         [("PING", None, len(resp(b"pong", b"")))]),
                command(b"UNSUBSCRIBE", confirmation(b"unsubscribe")),
                pushed(confirmation(b"unsubscribe")),
                command(b"HGETALL hunter2", resp(b"message", SECRET)),
                command(b"LRANGE hunter2 0 -1", resp(b"unsubscribe", SECRET)),
                command(b"GET k", b"$1\r\nv\r\n")],
            [
                command(b"HELLO 3", b"%2\r\n+a\r\n#t\r\n+b\r\n~2\r\n,1.5\r\n_\r\n"),
                command(b"GET k", b"|1\r\n+ttl\r\n(3\r\n=7\r\nhunter2\r\n"),
                command(b"PSUBSCRIBE a", confirmation(b"psubscribe", b">")),
                pushed(b">" + message[1:]),
                command(b"GET k", b"_\r\n")]]


# ---- SQL: protocol, statement, error

READY = pg("Z", b"I")
ROWS = pg("T", bytes(20)) + pg("D", SECRET) * 3 + pg("C", b"SELECT 3\0")
SYNC = pg("S")


def pg_error(code: str) -> bytes:
    return pg("E", b"SERROR\0VERROR\0C" + code.encode() + b"\0Mhunter2\0\0")


def pg_query(text: str, shown: str, reply: bytes = ROWS, error: Optional[str] = None) -> Exchange:
    return exchange(pg("Q", text.encode() + b"\0"), reply + READY, "postgres", shown, error)


def parse(name: bytes, text: bytes) -> bytes:
    return pg("P", name + b"\0" + text + bytes(3))


def execute(name: bytes, portal: bytes = b"") -> bytes:
    return pg("B", portal + b"\0" + name + b"\0" + SECRET) + pg("D", b"P\0") + pg(
        "E", portal + bytes(5))


def postgres_connections() -> list[list[Exchange]]:
    def events(*pairs: tuple[Optional[str], Optional[str]]) -> list[tuple[Any, ...]]:
        return [("postgres", *pair) for pair in pairs]

    bound, one = pg("2") + ROWS, "SELECT $1, ?"
    long = "SELECT " + "column_a, " * 40
    return [[
        exchange(pg("", struct.pack(">I", 80877103)), b"N"),
        exchange(pg("",
                    struct.pack(">I", 3 << 16) + b"user\0hunter2\0\0"), pg("R", bytes(4))),
        exchange(pg("p", SECRET + b"\0"),
                 pg("R", bytes(4)) + pg("S", b"a\0b\0") + READY),
        pg_query("SELECT t1.a-1, 2.5e-3/x, 0x1F FROM \"T 1\"\n\t WHERE b = 'it''s hunter2';",
                 "SELECT t1.a-?, ?/x, ? FROM \"T 1\" WHERE b = ?;"),
        pg_query("/* a /* hunter2 */ hunter2 */ SELECT -- it's hunter2\n E'\\' hunter2', 'a\\b'",
                 "SELECT ?, ?"),
        pg_query("SELECT $$hunter2$$, $a$ $$ $b$ hunter2 $a$ + 1", "SELECT ?, ? + ?"),
        pg_query("SELECT 'a\\' hunter2 ', 1", "SELECT ?.."),
        pg_query(long, long[:253] + ".."),
        pg_query(f"INSERT INTO t VALUES ('{LARGE.decode()}', 1)", "INSERT INTO t VALUES (?..",
                 pg("D", LARGE) + pg("C", b"x\0")),
        pg_query("SELECT (-1, -2) + -3 - -a", "SELECT (?, ?) + ? - -a"),
        pg_query("SELECT 1/0", "SELECT ?/?",
                 pg("N", SECRET) + pg_error("22012"), "22012"),
        Exchange([("reply", pg("A", SECRET))], []),
        together(*[pg_query("BEGIN", "BEGIN")] * 10)],
            [
                exchange(parse(b"one", b"SELECT $1, 'hunter2'") + SYNC,
                         pg("1") + READY),
                exchange(
                    parse(b"", b"SELECT 2") + execute(b"") + SYNC,
                    pg("1") + bound + READY, "postgres", "SELECT ?", None),
                Exchange([("ask", execute(b"one") + execute(b"", b"p") + execute(b"old") + SYNC),
                          ("reply", bound * 3 + READY)],
                         events((one, None), ("SELECT ?", None), (None, None))),
                Exchange([("ask", execute(b"one") * 3 + SYNC),
                          ("reply", bound + pg_error("23505") + READY)],
                         events((one, None), (one, "23505"))),
                exchange(
                    execute(b"one") + SYNC, bound + pg_error("40001") + READY, "postgres", one,
                    "40001"),
                exchange(
                    parse(b"bad", b"SELEC") + SYNC,
                    pg_error("42601") + READY, "postgres", "SELEC", "42601"),
                Exchange([("ask", parse(b"", b"COPY t FROM STDIN") + execute(b"") + SYNC),
                          ("reply", pg("G", bytes(3))), ("ask", pg("d", LARGE) + pg("c") + SYNC),
                          ("reply", pg("C", b"COPY 1\0") + READY)],
                         events(("COPY t FROM STDIN", None))),
                exchange(execute(b"one") + pg("H"), bound, "postgres", one, None),
                exchange(SYNC, READY),
                Exchange([("ask", pg("Q", b"END\0")), ("reply", pg_error("57P01")),
                          ("close", None)], events(("END", "57P01")))]]


def mysql_connections() -> list[list[Exchange]]:
    def okay(status: int = 2, first: bytes = b"\0") -> bytes:
        return first + b"\xfc\x01\x02\0" + struct.pack("<HH", status, 0)

    def eof(status: int = 2) -> bytes:
        return b"\xfe" + struct.pack("<HH", 0, status)

    def ask(text: bytes, shown: Optional[str], *reply: bytes,
            error: Optional[str] = None) -> Exchange:
        return exchange(mysql(0, text), mysql(1, *reply), "mysql", shown, error)

    def run(number: int) -> bytes:
        return b"\x17" + struct.pack("<IBI", number, 0, 1) + SECRET

    column, row, failure = b"\x03def" + bytes(20), b"\x07" + SECRET, b"\xff\x26\x04#23000hunter2"
    prepared = b"\0" + struct.pack("<IHHBH", 7, 1, 2, 0, 0)
    return [[
        Exchange([("reply", mysql(0, b"\x0a10.11.0\0" + bytes(60)))], []),
        exchange(mysql(1,
                       struct.pack("<II", 0x200, 1 << 24) + bytes(24) + SECRET), mysql(2, okay())),
        ask(b"\x03SELECT `a 1`, \"hunter2\", 'x\\' hunter2', 1--1 # hunter2\n-- hunter2\nFROM t",
            "SELECT `a 1`, ?, ?, ?--? FROM t", b"\x02", column, column, eof(), *[row] * 300, eof()),
        ask(b"\x03SELECT X'68' /* hunter2 */", "SELECT ?", b"\x01", column, eof(), eof()),
        ask(b"\x03DO 1--- it's hunter2\n1, 'hunter2'", "DO ?- ?, ?", okay()),
        ask(b"\x03/* Look ! It's hunter2 */ DO /*M!100000 1 */", "DO", okay()),
        ask(b"\x03DO /*!50000 a!='*/ hunter2' */", "DO..", okay()),
        ask(b"\x03DO /*!99999 /* a */ hunter2 */", "DO..", okay()),
        ask(b"\x03DO /*+ a('*/ hunter2') */", "DO..", okay()),
        ask(b"\x03CALL p()", "CALL p()", b"\x01", column, eof(10), b"\0", eof(10), okay()),
        ask(b"\x03INSERT t SET a=1", "INSERT t SET a=?", failure, error="23000"),
        ask(b"\x03SELECT f()", "SELECT f()", b"\x01", column, eof(), row, failure, error="23000"),
        exchange(mysql(0, b"\x0e"), mysql(1, okay())),
        exchange(mysql(0, b"\x16SELECT ?, ? + 'hunter2'"),
                 mysql(1, prepared, column, column, eof(), column, eof())),
        Exchange([("ask", mysql(0, b"\x18" + LARGE))], []),
        ask(run(7), "SELECT ?, ? + ?", b"\x01", column, eof(), b"\0\0" + LARGE, eof()),
        ask(run(7), "SELECT ?, ? + ?", b"\x01\0", eof(), b"\0\0", eof()),
        ask(run(3), None, okay()),
        Exchange([("ask", mysql(0, b"\x19" + bytes(4)))], []),
        ask(b"\x16SELEC", "SELEC", failure, error="23000"),
        Exchange([("ask", mysql(0, b"\x03LOAD DATA")), ("reply", mysql(1, b"\xfbhunter2")),
                  ("ask", mysql(2, *[b"\x03hunter2"] * 300, b"")), ("reply", mysql(303, okay()))],
                 [("mysql", "LOAD DATA", None)]),
        ask(b"\x03SELECT '\x95\\', 'hunter2'", "SELECT ?..", okay()),
        ask(b"\x03SET sql_mode=1", "SET sql_mode=?", okay(0x202)),
        ask(b"\x03SELECT 'a\\', 'hunter2'", "SELECT ?..", okay())],
            [
                ask(b"\x03\0\x01SELECT 1", "SELECT ?", b"\x01", column, row, okay(first=b"\xfe")),
                ask(b"\x03\x01\x01\0\x01\xfe\0\x01a\x07hunter2SELECT 1", None, b"\x01", column,
                    okay(first=b"\xfe")),
                exchange(mysql(0, b"\x16DO ?"), mysql(1, prepared, column, column, column)),
                ask(run(7), "DO ?", okay())]]


# ---- DNS over TCP: name, type, rcode

def dns_connections() -> list[list[Exchange]]:
    def framed(*messages: bytes) -> bytes:
        return b"".join(struct.pack(">H", len(message)) + message for message in messages)

    long = ".".join(["a" * 63] * 3 + ["b" * 61])
    return [[
        exchange(framed(dns(1, "Shop.Test", 1)), framed(dns(1, "shop.test", 1, 0) + SECRET * 900),
                 "shop.test", "A", "NOERROR"),
        exchange(framed(dns(1, ".", 2)), framed(dns(1, ".", 2, 2)), ".", "NS", "SERVFAIL"),
        Exchange([("ask", framed(dns(2, long, 28), dns(3, "b.test", 16))),
                  ("reply", framed(dns(3, "b.test", 16, 5), dns(2, long, 28, 3)))],
                 [(long, "AAAA", "NXDOMAIN"), ("b.test", "TXT", "REFUSED")])]]


PROTOCOLS = {
    "http": ("http", ["method", "host", "path", "route", "status", "bytes"], http_connections),
    "redis": ("redis", ["command", "error", "bytes"], redis_connections),
    "postgres": ("sql", ["protocol", "statement", "error"], postgres_connections),
    "mysql": ("sql", ["protocol", "statement", "error"], mysql_connections),
    "dns": ("dns", ["name", "type", "rcode"], dns_connections)}
