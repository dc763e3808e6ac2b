# Compiler settings, and the one way in which a folder of src/ joins the library.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes -Wundef -Werror)
# Kernels say where they fuse; left to the compiler, a loop and its tail could round differently.
add_compile_options(-ffp-contract=off -fno-math-errno)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    add_compile_options(-fsigned-char) # as on x86 and macOS, so that text takes the same paths
endif()
if(UTTER_SANITIZE)
    add_compile_options(-fsanitize=${UTTER_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${UTTER_SANITIZE})
endif()

# utter_folder(NAME [SOURCES file...] [USES target...] [PACKAGES pkg-config-name...])
#
# Makes the archive utter_NAME, which tests link to reach internal functions. The global
# properties UTTER_FOLDERS and UTTER_PACKAGES collect what the installed libraries are made of.
function(utter_folder name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PACKAGES")
    add_library(utter_${name} STATIC ${arg_SOURCES})
    target_include_directories(utter_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                    ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(utter_${name} PUBLIC ${arg_USES})
    utter_link_packages(${name} ${arg_PACKAGES})
    set_property(GLOBAL APPEND PROPERTY UTTER_FOLDERS utter_${name})
endfunction()

# utter_optional(NAME SWITCH SOURCES file... [PACKAGES pkg-config-name...])
#
# Adds these to the folder NAME if the option SWITCH is on, and otherwise the folder's absent.c.
function(utter_optional name switch)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;PACKAGES")
    if(${switch})
        target_sources(utter_${name} PRIVATE ${arg_SOURCES})
        utter_link_packages(${name} ${arg_PACKAGES})
    else()
        target_sources(utter_${name} PRIVATE absent.c)
    endif()
endfunction()

function(utter_link_packages name)
    foreach(package IN LISTS ARGN)
        pkg_check_modules(${package} REQUIRED IMPORTED_TARGET GLOBAL ${package})
        target_link_libraries(utter_${name} PUBLIC PkgConfig::${package})
    endforeach()
    set_property(GLOBAL APPEND PROPERTY UTTER_PACKAGES ${ARGN})
endfunction()

# utter_embed_program(SYMBOL NAME file...)
#
# Builds a program for src/base/helper.h, and makes SYMBOL_image.c, which holds its bytes.
# It is never sanitized: a sanitizer would end it on the faults of the library that it runs.
function(utter_embed_program symbol name)
    set(shared buffer.c channel.c error.c fork_server.c)
    list(TRANSFORM shared PREPEND ${PROJECT_SOURCE_DIR}/src/base/)
    add_executable(${symbol} ${ARGN} ${shared})
    target_include_directories(${symbol} PRIVATE ${PROJECT_SOURCE_DIR}/include
                                                 ${PROJECT_SOURCE_DIR}/src)
    target_compile_options(${symbol} PRIVATE -fno-sanitize=all)
    target_link_options(${symbol} PRIVATE -fno-sanitize=all $<$<NOT:$<PLATFORM_ID:Darwin>>:-s>)
    target_link_libraries(${symbol} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
    add_custom_command(OUTPUT ${symbol}_image.c
        COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${symbol}> -DNAME=${name}
                -DSYMBOL=${symbol} -DOUTPUT=${symbol}_image.c -P ${script}
        DEPENDS ${symbol} ${script} VERBATIM)
endfunction()
