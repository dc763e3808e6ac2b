add_library(test_reading STATIC epubs.c reading.c)
target_link_libraries(test_reading PUBLIC speech_support test_shell)

foreach(name spoken_forms markup speech epub formats pdf books audiobook command)
    utter_test(documents.${name} SOURCES ${name}.c USES test_reading)
endforeach()
