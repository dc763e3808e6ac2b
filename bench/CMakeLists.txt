add_executable(peak peak.c)
target_link_libraries(peak PRIVATE Threads::Threads)
