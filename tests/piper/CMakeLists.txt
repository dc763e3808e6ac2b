add_library(speech_support STATIC ../support/speech.c)
target_link_libraries(speech_support PUBLIC tiny_voice utter_api)

utter_test(piper.tiny SOURCES tiny.c run.c USES speech_support)
utter_test(piper.files SOURCES files.c USES speech_support)
foreach(voice ljspeech john cori)
    utter_test(piper.real.${voice} SOURCES real.c run.c USES speech_support LABELS download)
    target_compile_definitions(test_piper_real_${voice} PRIVATE VOICE="${voice}")
endforeach()
