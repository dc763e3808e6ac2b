/* server_models FOLDER: writes the tiny models there. */
#include <stdlib.h>

#include "server/client.h"

int main(int argc, char **argv)
{
    require(argc == 2);
    export_models();
    setenv("FOLDER", argv[1], 1);
    run_ok("cp -r \"$MEDIUM\"* \"$SPEAKERS\"* \"$FOLDER\" && cp -r \"$PARALLEL\" "
           "\"$FOLDER/parallel\" && "
           "cp -r \"$DIA\" \"$FOLDER/dia\" && cp -r \"${CODEC#codec=}\" \"$FOLDER/dac\"");
    return 0;
}
