pkg_check_modules(libssl REQUIRED IMPORTED_TARGET GLOBAL libssl)
add_library(mock_hub STATIC ../support/mock_hub.c)
target_link_libraries(mock_hub PUBLIC test_support PRIVATE PkgConfig::libssl PkgConfig::libcrypto)

add_library(hub_fixture STATIC fixture.c)
target_link_libraries(hub_fixture PUBLIC utter_hub mock_hub)

foreach(name cache download failures locks retries)
    utter_test(hub.${name} SOURCES ${name}.c USES hub_fixture)
endforeach()
utter_test(hub.declined SOURCES declined.c USES hub_fixture PkgConfig::libcurl ${CMAKE_DL_LIBS})
