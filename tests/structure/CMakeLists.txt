get_property(folders DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTY SUBDIRECTORIES)
foreach(name interface layers)
    add_test(NAME structure.${name}
             COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFOLDERS=${folders}"
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake)
endforeach()
