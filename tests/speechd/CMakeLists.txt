if(NOT TARGET sd_utter)
    return()
endif()

set(module ${PROJECT_SOURCE_DIR}/tools/speechd)
utter_test(speechd.messages SOURCES messages.c ${module}/message.c ${module}/symbols.c
           USES test_reading)
target_include_directories(test_speechd_messages PRIVATE ${PROJECT_SOURCE_DIR}/tools)
utter_test(speechd.protocol SOURCES protocol.c USES test_reading)
add_dependencies(test_speechd_protocol sd_utter)
