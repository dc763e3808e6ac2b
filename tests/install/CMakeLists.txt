utter_test(install.outside SOURCES install.c USES test_codec_models)
add_dependencies(test_install_outside utter_shared utter_static)

set(environment
    BUILD=${PROJECT_BINARY_DIR} SOURCE=${PROJECT_SOURCE_DIR}
    BINDIR=${CMAKE_INSTALL_BINDIR} LIBDIR=${CMAKE_INSTALL_LIBDIR}
    CMAKE=${CMAKE_COMMAND} CMAKE_GENERATOR=${CMAKE_GENERATOR} CC=${CMAKE_C_COMPILER}
    NM=${CMAKE_NM} PKG_CONFIG=${PKG_CONFIG_EXECUTABLE})
if(UTTER_SANITIZE)
    list(APPEND environment CFLAGS=-fsanitize=${UTTER_SANITIZE})
endif()
set_tests_properties(install.outside PROPERTIES ENVIRONMENT "${environment}")
