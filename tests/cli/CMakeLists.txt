add_library(test_shell STATIC shell.c voices.c)
target_compile_definitions(test_shell PRIVATE COMMAND_DIR="$<TARGET_FILE_DIR:utter_cli>")
target_link_libraries(test_shell PUBLIC test_decoded tiny_voice mock_hub)
add_dependencies(test_shell utter_cli)

utter_test(cli.say SOURCES say.c USES test_shell PkgConfig::jansson)
utter_test(cli.failures SOURCES failures.c USES test_shell)
utter_test(cli.models SOURCES models.c USES test_shell)
