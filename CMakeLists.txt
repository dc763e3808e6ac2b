cmake_minimum_required(VERSION 3.21)

file(STRINGS include/utter.h version REGEX "^#define UTTER_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(utter VERSION ${version} LANGUAGES C)

option(UTTER_TESTS "Build the tests, if cmocka is installed" ${PROJECT_IS_TOP_LEVEL})
option(UTTER_KERNELS_ONLY "Build only the back end and its check, which need no libraries" OFF)
set(UTTER_SANITIZE "" CACHE STRING "Value for -fsanitize, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Folders.cmake)
find_package(Threads REQUIRED)
enable_testing()

# From the bottom up: a folder uses only those before it.
set(folders base graph backends/cpu)
if(NOT UTTER_KERNELS_ONLY)
    find_package(PkgConfig REQUIRED)
    list(APPEND folders hub weights audio text nn models/piper api)
endif()
foreach(folder IN LISTS folders)
    if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
        add_subdirectory(src/${folder})
    endif()
endforeach()

if(EXISTS ${PROJECT_SOURCE_DIR}/src/api/CMakeLists.txt AND NOT UTTER_KERNELS_ONLY)
    include(cmake/Libraries.cmake OPTIONAL)
    if(TARGET utter_static AND EXISTS ${PROJECT_SOURCE_DIR}/tools/cli/CMakeLists.txt)
        add_subdirectory(tools/cli)
    endif()
endif()

if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(bench)
endif()
if(UTTER_TESTS)
    add_subdirectory(tests)
endif()
