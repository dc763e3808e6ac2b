get_property(folders DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTY SUBDIRECTORIES)
foreach(name interface layers systems)
    add_test(NAME structure.${name}
             COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFOLDERS=${folders}"
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake)
endforeach()

get_property(archives GLOBAL PROPERTY UTTER_FOLDERS)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>")
add_test(NAME structure.circles
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DARCHIVES=${archives}"
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/circles.cmake)
