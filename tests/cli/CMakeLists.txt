add_library(test_shell STATIC measures.c shell.c voices.c)
target_compile_definitions(test_shell PRIVATE COMMAND_DIR="$<TARGET_FILE_DIR:utter_cli>")
target_link_libraries(test_shell PUBLIC test_decoded tiny_voice mock_hub PkgConfig::jansson)
add_dependencies(test_shell utter_cli)

add_library(test_text_models STATIC text_models.c)
target_link_libraries(test_text_models PUBLIC test_shell tiny_checkpoint utter_tasks)

utter_test(cli.say SOURCES say.c USES test_shell)
utter_test(cli.failures SOURCES failures.c USES test_shell)
utter_test(cli.models SOURCES models.c USES test_text_models)
foreach(name complete interactive text_commands text_failures)
    utter_test(cli.${name} SOURCES ${name}.c USES test_text_models)
endforeach()

add_library(test_codec_models STATIC codec_models.c spoken.c)
target_link_libraries(test_codec_models PUBLIC test_shell tiny_acestep utter_tasks)
utter_test(cli.codecs SOURCES codecs.c USES test_codec_models)
utter_test(cli.codec_failures SOURCES codec_failures.c USES test_codec_models)
utter_test(cli.plans SOURCES plans.c USES tiny_dia test_reading test_text_models)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    add_library(no_unnamed_files MODULE no_unnamed_files.c)
    utter_test(cli.unfinished SOURCES unfinished.c USES tiny_dia test_reading)
    target_compile_definitions(test_cli_unfinished
                               PRIVATE NO_UNNAMED_FILES="$<TARGET_FILE:no_unnamed_files>")
    add_dependencies(test_cli_unfinished no_unnamed_files)

    add_library(resident_libraries MODULE resident_libraries.c)
    utter_test(cli.codec_memory SOURCES codec_memory.c USES test_codec_models)
    target_compile_definitions(test_cli_codec_memory
                               PRIVATE RESIDENT_LIBRARIES="$<TARGET_FILE:resident_libraries>")
    add_dependencies(test_cli_codec_memory resident_libraries)
endif()
