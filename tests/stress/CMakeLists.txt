# What every family and every limit must stand. docs/testing.md has the list.
add_library(speakers STATIC speakers.c)
target_link_libraries(speakers PUBLIC tiny_dia tiny_kokoro tiny_tortoise tiny_valle test_reading)

utter_test(stress.changes SOURCES changes.c USES speakers file_changes)
utter_test(stress.families SOURCES families.c USES speakers)
utter_test(stress.verdicts SOURCES verdicts.c USES speakers)
utter_test(stress.watching SOURCES watching.c USES speakers)

if(CMAKE_SYSTEM_NAME STREQUAL Linux) # for the linker's --wrap
    add_library(faults STATIC faults.c)
    target_link_libraries(faults PUBLIC test_support)
    foreach(function malloc calloc realloc aligned_alloc strdup strndup mmap64 pthread_create
                     open64 pread64 write pwrite64 fsync linkat rename mkdir)
        target_link_options(faults INTERFACE LINKER:--wrap=${function},--undefined=__wrap_${function})
    endforeach()
    utter_test(stress.failures SOURCES failures.c USES speakers faults)
endif()
