# Makes a C string of each file, named after it: flame.js becomes flame_js, and its digest
# flame_js_sha256. Sets `variable` to the sources that define them.
function(embed_text variable)
  set(sources "")
  foreach(path IN LISTS ARGN)
    get_filename_component(name ${path} NAME)
    string(MAKE_C_IDENTIFIER ${name} symbol)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/${path} digest)
    string(REGEX REPLACE "(..)" "0x\\1," digest "${digest}")
    file(CONFIGURE OUTPUT ${generated}/${symbol}.c @ONLY CONTENT
      "const char @symbol@[] = \"@escaped@\";\nconst unsigned char @symbol@_sha256[] = {@digest@};\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    list(APPEND sources ${generated}/${symbol}.c)
  endforeach()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()
