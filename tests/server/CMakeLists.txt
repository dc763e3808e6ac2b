add_library(test_client STATIC client.c)
target_link_libraries(test_client PUBLIC tiny_dia test_text_models)

foreach(name aac access completions lifetime speech voices)
    utter_test(server.${name} SOURCES ${name}.c USES test_client)
endforeach()
utter_test(server.sessions SOURCES sessions.c USES test_client)
utter_test(server.g711 SOURCES g711.c USES utter_server PkgConfig::sndfile)
utter_test(server.families SOURCES families.c USES test_client tiny_kokoro tiny_tortoise tiny_valle)
utter_test(server.documents SOURCES documents.c USES test_client test_reading)
utter_test(server.espeak SOURCES espeak.c USES test_client test_faulty)
utter_test(server.scheduler SOURCES scheduler.c USES utter_server)

# For the Python tests here, which scripts/test-server runs.
add_executable(server_models models.c)
target_link_libraries(server_models PRIVATE test_support test_client)
