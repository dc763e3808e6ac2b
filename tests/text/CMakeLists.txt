utter_test(text.unicode SOURCES unicode.c USES utter_text)
utter_test(text.sentences SOURCES sentences.c USES utter_sentences)
utter_test(text.phonemes SOURCES phonemes.c USES utter_phonemes)
utter_test(text.english SOURCES english.c USES utter_phonemes)
utter_test(text.espeak SOURCES espeak.c USES utter_phonemes)

add_library(faulty_espeak MODULE faulty_espeak.c)
target_compile_options(faulty_espeak PRIVATE -fno-sanitize=all) # like the program that loads it
target_link_options(faulty_espeak PRIVATE -fno-sanitize=all)
target_link_libraries(faulty_espeak PRIVATE Threads::Threads)
add_library(test_faulty INTERFACE)
target_compile_definitions(test_faulty INTERFACE FAULTY_ESPEAK="$<TARGET_FILE:faulty_espeak>")
add_dependencies(test_faulty faulty_espeak)
if(CMAKE_SYSTEM_NAME STREQUAL Linux) # where a test can adopt orphans
    utter_test(text.espeak_faults SOURCES espeak_faults.c USES utter_phonemes test_faulty)
    target_link_options(test_text_espeak_faults PRIVATE LINKER:--wrap=memfd_create)
endif()

add_executable(homograph_features EXCLUDE_FROM_ALL homograph_features.c)
target_link_libraries(homograph_features PRIVATE utter_phonemes)
