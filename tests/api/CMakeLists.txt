utter_test(api.streams SOURCES streams.c USES speech_support)
utter_test(api.marks SOURCES marks.c USES speech_support tiny_dia)
utter_test(api.speeds SOURCES speeds.c USES speakers)
utter_test(api.symbols SOURCES symbols.c USES speakers)
utter_test(api.models SOURCES models.c USES speech_support mock_hub)
utter_test(api.locating SOURCES locating.c USES test_text_models)
utter_test(api.coders SOURCES coders.c USES test_codec_models)
utter_test(api.code_files SOURCES code_files.c USES test_codec_models)
utter_test(api.codec_parts SOURCES codec_parts.c USES test_codec_models)

if(CMAKE_SYSTEM_NAME STREQUAL Linux) # for the linker's --wrap
    utter_test(api.memory SOURCES memory.c USES tiny_dia test_reading faults)
    # The linker would also wrap the calls of libraries that ggml loads, such as MKL.
    target_link_options(test_api_memory PRIVATE LINKER:--allow-shlib-undefined)
endif()
utter_test(api.packing SOURCES packing.c USES utter_cpu)
