# Programs keep working. utter.h is reduced to facts: each function's types, each field's place and
# type, and each constant's value. interface.txt holds those that have been offered, and only grows.
cmake_minimum_required(VERSION 3.21)

function(facts_of text out)
    string(REGEX REPLACE "/\\*([^*]|\\*+[^*/])*\\*+/" "" text "${text}")
    string(REGEX REPLACE "#([^\n\\\\]|\\\\\n)*" "" text "${text}")
    string(REGEX REPLACE "[ \n]+" " " text "${text}")
    string(REPLACE ";" "|" text "${text}")

    string(REGEX MATCHALL "UTTER_[A-Z0-9_]+ = [^,}]*[^,} ]" facts "${text}")

    string(REGEX MATCHALL "(UTTER_API|typedef) [^|{]*\\)\\|" functions "${text}")
    list(TRANSFORM functions REPLACE "UTTER_API |\\|" "")
    list(TRANSFORM functions REPLACE "\\( " "(")
    list(TRANSFORM functions REPLACE "([ *])[a-z_0-9]+(,|\\)$|\\[)" "\\1\\2") # parameters' names
    list(TRANSFORM functions REPLACE " ([,)])" "\\1")
    list(APPEND facts ${functions})

    string(REGEX MATCHALL "typedef struct [a-z_ ]*{[^}]*} [a-z_]+" structs "${text}")
    foreach(struct IN LISTS structs)
        string(REGEX MATCH "{ (.*)\\| } (.*)" struct "${struct}")
        set(name ${CMAKE_MATCH_2})
        string(REPLACE "| " ";" fields "${CMAKE_MATCH_1}")
        set(place 0)
        foreach(field IN LISTS fields)
            math(EXPR place "${place} + 1")
            list(APPEND facts "${name} ${place}: ${field}")
        endforeach()
    endforeach()
    set(${out} "${facts}" PARENT_SCOPE)
endfunction()

# Sets `lost` and `new`.
function(compare text)
    facts_of("${text}" facts)
    set(lost ${offered})
    list(REMOVE_ITEM lost ${facts})
    list(REMOVE_ITEM facts "" ${offered})
    list(JOIN lost "\n " lost)
    list(JOIN facts "\n " new)
    set(lost "${lost}" PARENT_SCOPE)
    set(new "${new}" PARENT_SCOPE)
endfunction()

file(READ ${ROOT}/include/utter.h header)
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/interface.txt offered)
compare("${header}")
if(lost)
    message(FATAL_ERROR "utter.h breaks programs that rely on:\n ${lost}")
elseif(new)
    message(FATAL_ERROR "Add these to tests/structure/interface.txt:\n ${new}")
endif()

foreach(break "float speed;double speed" "uint32_t threads;int more\\; uint32_t threads"
              "UTTER_EIO = 6;UTTER_EIO = 60" "utter_stream_end(;utter_stream_stop("
              "size_t capacity;int capacity" "uint64_t done, uint64_t total);uint64_t done)")
    list(GET break 0 from)
    list(GET break 1 to)
    string(REPLACE "${from}" "${to}" broken "${header}")
    compare("${broken}")
    if(NOT lost)
        message(SEND_ERROR "This check misses a change from ${from} to ${to}")
    endif()
endforeach()
