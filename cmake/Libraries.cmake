# libutter, shared and static, and what is installed with it.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

get_property(archives GLOBAL PROPERTY UTTER_FOLDERS)
get_property(packages GLOBAL PROPERTY UTTER_PACKAGES)
list(REMOVE_DUPLICATES packages)
list(TRANSFORM packages PREPEND PkgConfig:: OUTPUT_VARIABLE package_targets)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archive_files)
set(system_libraries Threads::Threads m sonic ${CMAKE_DL_LIBS} ${ggml_libraries})

# Internal names have no prefix, and would clash with a program's own in a plain archive. So all
# folders are linked into one object, in which hidden symbols can become local.
set(object ${PROJECT_BINARY_DIR}/utter.o)
set(link COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${object})
if(APPLE) # Its linker makes them local by itself.
    list(APPEND link -Wl,-all_load ${archive_files})
else()
    list(APPEND link -Wl,--whole-archive ${archive_files} -Wl,--no-whole-archive
                COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${object})
endif()
add_custom_command(OUTPUT ${object} ${link} DEPENDS ${archives} VERBATIM)
add_custom_target(utter_object DEPENDS ${object}) # Otherwise both libraries would race to make it.

add_library(utter_shared SHARED ${object})
add_library(utter_static STATIC ${object})
add_library(utter::utter ALIAS utter_shared)
add_library(utter::static ALIAS utter_static)
set_target_properties(utter_shared PROPERTIES EXPORT_NAME utter VERSION ${PROJECT_VERSION}
                                              SOVERSION 0)
set_target_properties(utter_static PROPERTIES EXPORT_NAME static)
target_link_libraries(utter_shared PRIVATE ${package_targets} ${system_libraries})
target_link_libraries(utter_static INTERFACE
    "$<BUILD_INTERFACE:${package_targets}>"
    $<INSTALL_INTERFACE:$<LINK_ONLY:PkgConfig::utter_packages>> ${system_libraries})

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/utter)
foreach(kind shared static)
    add_dependencies(utter_${kind} utter_object)
    set_target_properties(utter_${kind} PROPERTIES OUTPUT_NAME utter LINKER_LANGUAGE C)
    target_include_directories(utter_${kind} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    install(TARGETS utter_${kind} EXPORT utter_${kind})
    install(EXPORT utter_${kind} NAMESPACE utter:: FILE utter-${kind}.cmake
            DESTINATION ${cmake_folder})
endforeach()
install(FILES include/utter.h TYPE INCLUDE)
# For pip. A wheel holds no links, and this name is the same on every system.
install(PROGRAMS $<TARGET_FILE:utter_shared> RENAME libutter DESTINATION utter
        COMPONENT python EXCLUDE_FROM_ALL)

# The package files find everything from their own place, so an installed tree may move.
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
file(RELATIVE_PATH prefix_to_lib ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_to_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN packages " " package_words)
string(JOIN " -l" system_flags -pthread m sonic ${CMAKE_DL_LIBS})
string(JOIN " " system_flags ${system_flags} ${ggml_libraries})

set(generated ${PROJECT_BINARY_DIR}/package)
foreach(file utter.pc utter-static.pc utter-config.cmake)
    configure_file(cmake/${file}.in ${generated}/${file} @ONLY)
endforeach()
write_basic_package_version_file(${generated}/utter-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/utter.pc ${generated}/utter-static.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${generated}/utter-config.cmake ${generated}/utter-config-version.cmake
        DESTINATION ${cmake_folder})

add_executable(utter_example_say examples/say.c)
target_link_libraries(utter_example_say PRIVATE utter::utter)
set_target_properties(utter_example_say PROPERTIES
    OUTPUT_NAME say RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
