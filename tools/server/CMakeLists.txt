pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(icu-uc REQUIRED IMPORTED_TARGET GLOBAL icu-uc)
pkg_check_modules(libmicrohttpd REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.75)

add_library(utter_server STATIC listener.c problem.c server.c)
target_include_directories(utter_server PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(utter_server PUBLIC utter_static PkgConfig::icu-uc PkgConfig::jansson
                                          PkgConfig::libmicrohttpd)
