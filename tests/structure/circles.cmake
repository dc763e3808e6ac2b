# The files of a folder do not call each other in a circle, so each can be read after those that it
# uses. ARCHIVES has one archive for each folder, and NM lists their symbols.
cmake_minimum_required(VERSION 3.21)

# Folders that still have a circle.
set(known weights)

# Sets `calls` to a "caller>callee" for each pair of files, from the lines of `nm -APg`.
function(find_calls lines)
    set(needs "")
    foreach(line IN LISTS lines)
        if(NOT line MATCHES "([^[/]+)\\.o\\]: ([^ ]+) ([A-Za-z])")
            continue()
        elseif(CMAKE_MATCH_3 STREQUAL "U")
            list(APPEND needs "${CMAKE_MATCH_1}>${CMAKE_MATCH_2}")
        else()
            set(file_of_${CMAKE_MATCH_2} ${CMAKE_MATCH_1})
        endif()
    endforeach()
    set(calls "")
    foreach(need IN LISTS needs)
        string(REGEX MATCH "(.+)>(.+)" need ${need})
        if(DEFINED file_of_${CMAKE_MATCH_2})
            list(APPEND calls "${CMAKE_MATCH_1}>${file_of_${CMAKE_MATCH_2}}")
        endif()
    endforeach()
    list(REMOVE_DUPLICATES calls)
    set(calls "${calls}" PARENT_SCOPE)
endfunction()

# Sets `circle` to the calls that are left when no more can be dropped. A call is in no circle if
# nothing calls its caller, or if its callee calls nothing.
function(find_circle calls)
    set(before "")
    while(NOT calls STREQUAL before)
        set(before "${calls}")
        list(TRANSFORM calls REPLACE ">.*" "" OUTPUT_VARIABLE callers)
        list(TRANSFORM calls REPLACE ".*>" "" OUTPUT_VARIABLE callees)
        foreach(caller callee IN ZIP_LISTS callers callees)
            if(NOT caller IN_LIST callees OR NOT callee IN_LIST callers)
                list(REMOVE_ITEM calls "${caller}>${callee}")
            endif()
        endforeach()
    endwhile()
    set(circle "${calls}" PARENT_SCOPE)
endfunction()

set(sample "x.a[top.c.o]: a U" "x.a[a.c.o]: a T 0 8" "x.a[a.c.o]: b U" "x.a[b.c.o]: b T 0 8"
           "x.a[b.c.o]: TABLE U" "x.a[b.c.o]: malloc U" "x.a[c.c.o]: TABLE D 0 8" "x.a[c.c.o]: a U"
           "x.a[c.c.o]: leaf U" "x.a[leaf.c.o]: leaf T 0 8")
find_calls("${sample}")
find_circle("${calls}")
if(NOT circle STREQUAL "a.c>b.c;b.c>c.c;c.c>a.c")
    message(SEND_ERROR "This check misses a circle of three files, and finds \"${circle}\"")
endif()

set(all_calls "")
foreach(archive IN LISTS ARCHIVES)
    execute_process(COMMAND ${NM} -APg ${archive} OUTPUT_VARIABLE lines COMMAND_ERROR_IS_FATAL ANY)
    string(REPLACE "\n" ";" lines "${lines}")
    find_calls("${lines}")
    find_circle("${calls}")
    list(APPEND all_calls ${calls})
    string(REGEX REPLACE ".*libutter_(.+)\\.a$" "\\1" folder ${archive})
    if(circle AND NOT folder IN_LIST known)
        message(SEND_ERROR "Files of ${folder} call each other in a circle: ${circle}. Move the "
                           "shared part into a file below them, or join them.")
    endif()
endforeach()
if(NOT all_calls)
    message(FATAL_ERROR "${NM} shows no call between the files of any folder")
endif()
