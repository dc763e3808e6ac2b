# For the tests of each family's published weights.
add_library(test_proof STATIC proof.c)
target_link_libraries(test_proof PUBLIC test_support utter_check)

utter_test(check.command SOURCES command.c USES tiny_dia tiny_tortoise tiny_valle)
utter_test(check.real SOURCES real.c USES test_proof codec_run PkgConfig::jansson
           LABELS download)
