/* utter as other programs see it: installed, moved, and used from outside the checkout.
 * CMakeLists.txt gives the tools and folders in the environment. */
#include <stdlib.h>

#include "audio/decoded.h"
#include "cli/codec_models.h"
#include "cli/voices.h"
#include "support/tiny_checkpoint.h"

#define LIB "\"$PREFIX/$LIBDIR\""
#define PKG_CONFIG "PKG_CONFIG_PATH=" LIB "/pkgconfig:\"$PKG_CONFIG_PATH\" \"$PKG_CONFIG\" "
#define COMPILE "\"$CC\" $CFLAGS -Wall -Wextra -Werror "

static int install(void **state)
{
    (void)state;
    if (!getenv("BUILD")) skip_program("run it through CTest, which names the build folder");
    export_voices();
    setenv("PREFIX", scratch_path("moved"), 1);
    const char *first = scratch_path("installed");
    run_ok("DESTDIR= \"$CMAKE\" --install \"$BUILD\" --prefix '%s' && mv '%s' \"$PREFIX\"", first,
           first);
    return 0;
}

static void assert_speech(const char *path)
{
    const decoded audio = decode_file(path);
    size_t sounding = 0;
    for (size_t i = 0; i < audio.count; i++)
        sounding += audio.samples[i] != 0;
    assert_true(sounding > (size_t)audio.rate / 10);
    free(audio.samples);
}

static void assert_example_speaks(const char *command)
{
    run_ok("rm -f a.flac && %s 'Hello from outside.' a.flac \"$MEDIUM\"", command);
    assert_speech("a.flac");
}

static void the_command_speaks(void **state)
{
    (void)state;
    run_ok("\"$PREFIX/$BINDIR/utter\" say 'Hello from outside.' -m \"$MEDIUM\" -o a.wav");
    assert_speech("a.wav");
}

static void the_example_builds_with_pkg_config(void **state)
{
    (void)state;
    run_ok("cp \"$SOURCE/examples/say.c\" .");
    run_ok(COMPILE "say.c $(" PKG_CONFIG "--cflags --libs utter) -o shared");
    assert_example_speaks("LD_LIBRARY_PATH=" LIB " ./shared");
    run_ok("grep -q 'libutter.*\\.0' shared");

    run_ok(COMPILE "say.c $(" PKG_CONFIG "--cflags --libs utter-static) -o static");
    assert_example_speaks("./static");
}

static void the_encoding_example_builds(void **state)
{
    (void)state;
    run_ok(COMPILE "\"$SOURCE/examples/encode.c\" $(" PKG_CONFIG "--cflags --libs utter-static)");
    save_audio("a.wav", dac_audio(), 44100);
    run_ok("./a.out '%s' a.wav a.npy", tiny_checkpoint("dac", "tiny"));
    require(rows_equal(load_codes("a.npy"), codes_of(reference_stage("dac", "tiny", "codes4"))));
}

static void the_example_builds_with_cmake(void **state)
{
    (void)state;
    run_ok("cp \"$SOURCE/examples/say.c\" \"$SOURCE/tests/install/consumer/CMakeLists.txt\" . && "
           "\"$CMAKE\" -S . -B build -DCMAKE_PREFIX_PATH=\"$PREFIX\" && \"$CMAKE\" --build build");
    assert_example_speaks("build/say_shared");
    assert_example_speaks("build/say_static");
}

static void the_libraries_export_the_header_and_nothing_else(void **state)
{
    (void)state;
#ifdef __APPLE__
    skip(); /* These are the names and flags of ELF. */
#endif
    run_ok("grep '^UTTER_API' \"$SOURCE/include/utter.h\" | grep -o 'utter_[a-z0-9_]*(' | "
           "tr -d '(' | sort > declared && grep -x utter_speak declared");
#define MATCHES_HEADER " | awk 'NF == 3 { print $3 }' | sort | diff declared - >&2"
    run_ok("\"$NM\" -g --defined-only " LIB "/libutter.a" MATCHES_HEADER);
    run_ok("\"$NM\" -D --defined-only " LIB "/libutter.so.0" MATCHES_HEADER);
}

static void the_package_files_name_no_build_folder(void **state)
{
    (void)state;
    const process *p =
        run("grep -rF -e \"$SOURCE/\" -e \"$BUILD/\" -e '%s' " LIB "/cmake " LIB "/pkgconfig",
            scratch_path("installed"));
    assert_int_equal(p->status, 1); /* It read them all, and found nothing. */
}

static void the_header_works_in_cpp(void **state)
{
    (void)state;
    if (run("command -v c++")->status != 0) skip(); /* There is no C++ compiler. */
    static const char program[] = "#include <utter.h>\n"
                                  "utter_model_options model = UTTER_MODEL_OPTIONS_INIT;\n"
                                  "utter_speak_options speak = UTTER_SPEAK_OPTIONS_INIT;\n"
                                  "utter_writer_options writer = UTTER_WRITER_OPTIONS_INIT;\n"
                                  "utter_coder_options coder = UTTER_CODER_OPTIONS_INIT;\n"
                                  "utter_file_options file = UTTER_FILE_OPTIONS_INIT;\n"
                                  "const char *version() { return utter_version(); }\n";
    write_file("a.cpp", program, sizeof program - 1);
    run_ok("c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -c a.cpp $(" PKG_CONFIG
           "--cflags utter) && \"$NM\" a.o | grep ' _\\?utter_version$'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shell_test(the_command_speaks),
        shell_test(the_example_builds_with_pkg_config),
        shell_test(the_encoding_example_builds),
        shell_test(the_example_builds_with_cmake),
        shell_test(the_libraries_export_the_header_and_nothing_else),
        shell_test(the_package_files_name_no_build_folder),
        shell_test(the_header_works_in_cpp),
    };
    return cmocka_run_group_tests(tests, install, NULL);
}
