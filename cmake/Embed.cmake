# cmake -DPROGRAM=FILE -DNAME=TEXT -DSYMBOL=NAME -DOUTPUT=FILE.c -P Embed.cmake writes the
# program_image of src/base/helper.h.

file(READ ${PROGRAM} digits HEX)
string(REGEX REPLACE ".." "0x\\0," numbers "${digits}")
file(WRITE ${OUTPUT} "#include \"base/helper.h\"\n
static const unsigned char bytes[] = { ${numbers} };
const program_image ${SYMBOL} = { \"${NAME}\", bytes, sizeof bytes };\n")
