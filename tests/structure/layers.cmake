# A folder includes only those that the build adds before it. FOLDERS lists them in that order.
cmake_minimum_required(VERSION 3.21)

list(FILTER FOLDERS INCLUDE REGEX "/src/[a-z/]+$")
list(TRANSFORM FOLDERS REPLACE ".*/src/" "")

function(folder_of path out)
    while(path AND NOT path IN_LIST FOLDERS)
        get_filename_component(path ${path} DIRECTORY)
    endwhile()
    set(${out} "${path}" PARENT_SCOPE)
endfunction()

# Sets `allowed`. `file` is relative to the root, and `header` is as the directive spells it.
function(judge file header)
    string(REGEX REPLACE "^src/" "" in_src ${file})
    folder_of(${in_src} own)
    folder_of(${header} used)
    list(FIND FOLDERS "${own}" own_level)
    list(FIND FOLDERS "${used}" used_level)
    set(allowed FALSE PARENT_SCOPE)
    if(header MATCHES "\\.\\./" OR used_level GREATER own_level) # The tools have no level.
        return()
    elseif(own MATCHES "^models/" AND used MATCHES "^models/" AND NOT own STREQUAL used)
        return()
    elseif(used MATCHES "^backends" AND NOT own MATCHES "^(backends|load)")
        return()
    elseif(header MATCHES "intrin\\.h|arm_neon\\.h" AND NOT own STREQUAL "backends/cpu")
        return()
    endif()
    set(allowed TRUE PARENT_SCOPE)
endfunction()

foreach(case "src/base/a.c;graph/graph.h" "src/models/piper/a.c;models/dia/dia.h"
             "src/nn/a.c;backends/cpu/cpu.h" "tools/cli/a.c;base/buffer.h" "src/nn/a.c;immintrin.h"
             "src/text/a.c;../load/model.h")
    judge(${case})
    if(allowed)
        message(SEND_ERROR "This check misses ${case}")
    endif()
endforeach()

file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/src/*.[ch] ${ROOT}/tools/*.[ch]
     ${ROOT}/examples/*.c)
if(NOT "src/load/model.c" IN_LIST files)
    message(FATAL_ERROR "No sources in ${ROOT}")
endif()
foreach(file IN LISTS files)
    file(STRINGS ${ROOT}/${file} headers REGEX "^#include [<\"]")
    list(TRANSFORM headers REPLACE "^#include .([^>\"]+).*" "\\1")
    foreach(header IN LISTS headers)
        judge(${file} ${header})
        if(NOT allowed)
            message(SEND_ERROR "${file} may not include ${header}; see docs/architecture.md")
        endif()
    endforeach()
endforeach()
