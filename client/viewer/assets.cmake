# Writes the C source of ASSETS, from the files in the directory PAGE, to OUTPUT.
file(GLOB names RELATIVE ${PAGE} ${PAGE}/*.js ${PAGE}/*.css ${PAGE}/*.html)
set(source "#include \"assets.h\"\n\nconst Asset ASSETS[] = {\n")
foreach(name ${names})
  file(READ ${PAGE}/${name} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND source "    {\"${name}\", \"${bytes}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${source}    {0},\n};\n")
