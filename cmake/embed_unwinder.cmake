# Writes the file OBJECT into OUTPUT, as the array that runtime/load/unwinder_object.h declares.
file(READ ${OBJECT} hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE ${OUTPUT} "#include \"runtime/load/unwinder_object.h\"\n\n"
  "const unsigned char ${NAME}_object[] = {${bytes}};\n"
  "const size_t ${NAME}_object_size = sizeof ${NAME}_object;\n")
