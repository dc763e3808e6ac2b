# cmake -DOUTPUT=FILE.c "-DFILES=FILE;..." -P embed.cmake writes the table of assets.h.

set(source "#include \"server/assets.h\"\n\n")
set(index 0)
foreach(file IN LISTS FILES)
    file(READ ${file} digits HEX)
    string(REGEX REPLACE ".." "0x\\0," numbers "${digits}")
    cmake_path(GET file FILENAME name)
    string(APPEND source "static const unsigned char file${index}[] = { ${numbers} };\n")
    string(APPEND rows "    { \"${name}\", file${index}, sizeof file${index} },\n")
    math(EXPR index "${index} + 1")
endforeach()
file(WRITE ${OUTPUT} "${source}\nconst asset embedded_assets[] = {\n${rows}    { 0 },\n};\n")
