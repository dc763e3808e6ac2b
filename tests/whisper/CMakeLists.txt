add_library(test_listening STATIC listening.c)
target_link_libraries(test_listening PUBLIC test_shell tiny_checkpoint utter_tasks)

foreach(name tiny listener command)
    utter_test(whisper.${name} SOURCES ${name}.c USES test_listening)
endforeach()
utter_test(whisper.real SOURCES real.c USES test_listening text_support LABELS download)
