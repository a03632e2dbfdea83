# Makes a C string of each file, named after it: flame.js becomes flame_js. Sets `variable` to the
# sources that define them.
function(embed_text variable)
  set(sources "")
  foreach(path IN LISTS ARGN)
    get_filename_component(name ${path} NAME)
    string(MAKE_C_IDENTIFIER ${name} symbol)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    file(CONFIGURE OUTPUT ${generated}/${symbol}.c
      CONTENT "const char @symbol@[] = \"@escaped@\";\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    list(APPEND sources ${generated}/${symbol}.c)
  endforeach()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()
