cmake_minimum_required(VERSION 3.21)

file(STRINGS include/utter.h version REGEX "^#define UTTER_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(utter VERSION ${version} LANGUAGES C)

option(UTTER_TESTS "Build the tests, if cmocka is installed" ${PROJECT_IS_TOP_LEVEL})
option(UTTER_KERNELS_ONLY "Build only the back end and its check, which need no libraries" OFF)
option(UTTER_GPU "Run models on GPUs, if ggml is installed" ON)
option(UTTER_HUB "Download models" ON)
option(UTTER_DOCUMENTS "Read Markdown, HTML, SSML and EPUB, and record books" ON)
option(UTTER_AUDIO_FILES "Read audio files, and write FLAC, MP3 and Opus" ON)
option(UTTER_SERVER "Give the command its HTTP server" ON)
set(UTTER_SANITIZE "" CACHE STRING "Value for -fsanitize, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Folders.cmake)
find_package(Threads REQUIRED)
enable_testing()

# From the bottom up: a folder uses only those before it.
foreach(folder base graph backends/cpu)
    add_subdirectory(src/${folder})
endforeach()
if(UTTER_KERNELS_ONLY)
    add_subdirectory(tests/kernels)
    return()
endif()

add_subdirectory(src/backends/ggml)
add_subdirectory(src/backends)

find_package(PkgConfig REQUIRED)
foreach(folder hub weights audio/dsp audio/files arrays text tokenizer text/phonemes text/normalise
               text/sentences documents nn family generate codecs/acestep codecs/dac codecs/encodec codecs/vocos
               models/acestep models/dia models/kokoro models/llama models/neox models/piper models/tortoise
               models/valle models/whisper load tasks/common tasks/listen tasks/speech tasks/book
               tasks/complete tasks/codec tasks/open tasks/music tasks/check)
    add_subdirectory(src/${folder})
endforeach()
include(cmake/Libraries.cmake)
add_subdirectory(tools/server)
add_subdirectory(tools/cli)
if(UTTER_DOCUMENTS AND CMAKE_SYSTEM_NAME STREQUAL Linux) # Its messages are SSML.
    add_subdirectory(tools/speechd)
endif()
if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(packaging)
endif()

if(UTTER_TESTS AND NOT (UTTER_HUB AND UTTER_DOCUMENTS AND UTTER_AUDIO_FILES AND UTTER_SERVER))
    message(STATUS "A part is switched off, so the tests are not built")
elseif(UTTER_TESTS)
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
