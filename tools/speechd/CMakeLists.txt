# The module links the shared library, so that the package does not hold the library a third time.
set(UTTER_SPEECHD_FOLDER lib/speech-dispatcher-modules CACHE STRING
    "Where speech-dispatcher looks for modules, within the prefix")

add_executable(sd_utter channel.c config.c main.c message.c speech.c symbols.c voices.c)
pkg_check_modules(icu-uc REQUIRED IMPORTED_TARGET GLOBAL icu-uc)
target_link_libraries(sd_utter PRIVATE utter_shared PkgConfig::icu-uc m)
cmake_path(ABSOLUTE_PATH UTTER_SPEECHD_FOLDER BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE folder)
file(RELATIVE_PATH to_library ${folder} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sd_utter PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                          INSTALL_RPATH $ORIGIN/${to_library})
install(TARGETS sd_utter DESTINATION ${UTTER_SPEECHD_FOLDER})
