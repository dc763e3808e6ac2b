add_library(tiny_tortoise STATIC tiny_tortoise.c)
target_link_libraries(tiny_tortoise PUBLIC test_codec_models)

foreach(name tiny text speech files parts voices)
    utter_test(tortoise.${name} SOURCES ${name}.c USES tiny_tortoise)
endforeach()
foreach(name package real)
    utter_test(tortoise.${name} SOURCES ${name}.c USES tiny_tortoise test_proof LABELS download)
endforeach()
target_compile_definitions(test_tortoise_package
    PRIVATE PACKAGE_DIR="${PROJECT_BINARY_DIR}/tortoise-tts/tortoise")
