# A project that uses the installed package. The test copies it out, beside examples/say.c.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

find_package(utter 0.1 REQUIRED COMPONENTS static)

add_executable(say_shared say.c)
target_link_libraries(say_shared PRIVATE utter::utter)
add_executable(say_static say.c)
target_link_libraries(say_static PRIVATE utter::static)
