add_library(test_array_samples STATIC samples.c)
target_link_libraries(test_array_samples PUBLIC utter_arrays test_inputs)

utter_test(arrays.reader SOURCES reader.c USES test_array_samples)
utter_test(arrays.writer SOURCES writer.c USES test_array_samples test_decoded)
utter_test(arrays.damage SOURCES damage.c USES test_array_samples)
