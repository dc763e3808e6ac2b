/* server_models FOLDER: writes the tiny models there. */
#include <stdlib.h>

#include "cli/spoken.h"
#include "server/client.h"
#include "support/onnx_writer.h"
#include "support/tiny_checkpoint.h"
#include "support/tiny_voice.h"

/* The medium voice with frames of 8 samples in place of 256, for tests of many requests. */
static void write_brief_voice(const char *folder)
{
    const char *manifest = scratch_path("brief.manifest");
    run_ok("sed -E 's/^(ConvTranspose .* -) . (.*) [0-9]+$/\\1 2 \\2 4/' '" TESTS_DIR
           "/data/piper/medium.manifest' > '%s'",
           manifest);
    buffer nodes = graph_of_manifest(read_file(manifest));
    onnx_save(KEPT("%s/brief.onnx", folder), &nodes);
    run_ok("cp \"$MEDIUM.json\" \"$FOLDER/brief.onnx.json\"");
}

int main(int argc, char **argv)
{
    require(argc == 2);
    export_models();
    setenv("FOLDER", argv[1], 1);
    run_ok("cd \"$FOLDER\" && cp \"$MEDIUM\"* \"$SPEAKERS\"* . && cp -r \"$PARALLEL\" parallel && "
           "cp -r \"$DIA\" dia && cp -r \"${CODEC#codec=}\" dac");
    run_ok("cp -r '%s' \"$FOLDER/ears\"", tiny_checkpoint("whisper", "mel80"));
    write_brief_voice(argv[1]);
    return 0;
}
