"""Runs prepared statements through MariaDB's own library. Usage: prepared.py PORT COUNT"""

import ctypes
import sys

library = ctypes.CDLL("libmariadb.so.3")
library.mysql_init.restype = library.mysql_stmt_init.restype = ctypes.c_void_p
connection = ctypes.c_void_p(library.mysql_init(None))
library.mysql_error.restype = ctypes.c_char_p
assert library.mysql_real_connect(connection, b"127.0.0.1", b"shop", b"hunter2", b"shop",
                                  int(sys.argv[1]), None,
                                  ctypes.c_ulong(0)), library.mysql_error(connection)
statements = []
for text in b"SELECT n, 'hunter2' FROM t", b"UPDATE t SET n = n + 1":
    statements.append(ctypes.c_void_p(library.mysql_stmt_init(connection)))
    assert not library.mysql_stmt_prepare(statements[-1], text, ctypes.c_ulong(len(text))), \
        library.mysql_error(connection)
for _ in range(int(sys.argv[2])):
    for statement in statements:
        assert not library.mysql_stmt_execute(statement)
        assert not library.mysql_stmt_store_result(statement)
library.mysql_close(connection)
