option(UTTER_SPEAKER "Let the command play sound, if PortAudio is installed" ON)

add_executable(utter_cli
    bench.c book.c charset.c check.c code.c complete.c compose.c convert.c document.c file_pairs.c
    help.c input.c main.c measures.c models.c option_values.c options.c output.c perplexity.c
    plan.c recogniser.c
    say.c serve.c settings.c signals.c terminal.c text.c token_test.c tokens.c transcribe.c
    voice.c words.c)
set_target_properties(utter_cli PROPERTIES OUTPUT_NAME utter
                                           RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(icu-uc REQUIRED IMPORTED_TARGET GLOBAL icu-uc)
target_link_libraries(utter_cli PRIVATE utter_server utter_static PkgConfig::jansson PkgConfig::icu-uc)

if(UTTER_SPEAKER)
    pkg_check_modules(portaudio IMPORTED_TARGET portaudio-2.0)
endif()
if(TARGET PkgConfig::portaudio)
    target_sources(utter_cli PRIVATE speaker.c)
    target_link_libraries(utter_cli PRIVATE PkgConfig::portaudio)
else()
    target_sources(utter_cli PRIVATE no_speaker.c)
endif()

install(TARGETS utter_cli)
