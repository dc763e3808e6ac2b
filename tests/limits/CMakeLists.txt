# The rows of docs/limits.md that no other folder's test holds on both sides.
add_library(limit_checks STATIC checks.c)
target_link_libraries(limit_checks PUBLIC speakers)

foreach(name requests models stages sizes costs pipe)
    utter_test(limits.${name} SOURCES ${name}.c USES limit_checks)
endforeach()
