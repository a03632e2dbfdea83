# Writes the .useq files of FOLDER into OUTPUT, as the table that compiler/library.h declares.
file(GLOB files RELATIVE ${FOLDER} ${FOLDER}/*.useq ${FOLDER}/requests/*.useq)
set(table "")
foreach(name ${files})
  file(READ ${FOLDER}/${name} hex HEX)
  file(SIZE ${FOLDER}/${name} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND table "    {\"stdlib/${name}\", \"${escaped}\", ${size}, true},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"compiler/library.h\"\n\n"
  "const SourceFile library_files[] = {\n${table}};\n"
  "const size_t library_file_count = COUNT_OF(library_files);\n")
