utter_test(tasks.streams SOURCES streams.c USES speech_support)
utter_test(tasks.flushes SOURCES flushes.c USES speakers)
utter_test(tasks.marks SOURCES marks.c USES speech_support tiny_dia)
utter_test(tasks.speeds SOURCES speeds.c USES speakers)
utter_test(tasks.symbols SOURCES symbols.c USES speakers)
utter_test(tasks.compare SOURCES compare.c USES test_support utter_tasks)
utter_test(tasks.verify SOURCES verify.c USES speakers)
utter_test(tasks.coders SOURCES coders.c USES test_codec_models)
utter_test(tasks.code_files SOURCES code_files.c USES test_codec_models)
utter_test(tasks.codec_parts SOURCES codec_parts.c USES test_codec_models)

if(CMAKE_SYSTEM_NAME STREQUAL Linux) # for the linker's --wrap
    utter_test(tasks.memory SOURCES memory.c USES tiny_dia test_reading faults)
    # The linker would also wrap the calls of libraries that ggml loads, such as MKL.
    target_link_options(test_tasks_memory PRIVATE LINKER:--allow-shlib-undefined)
endif()
